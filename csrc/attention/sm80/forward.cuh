// The forward pass for many queries: a block takes one tile of one head through all its keys.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/sm80/attend.cuh"
#include "csrc/attention/sm80/kv_source.cuh"

namespace flash {

// `Kv` reads the keys and values that `p` describes.
template <typename T, typename Tiles, typename Kv = StridedKv<T, Tiles::kThreads>>
FLASH_DEVICE void attend_tile(const typename Kv::Problem& p, const TileSchedule& schedule) {
  const Work work = schedule[blockIdx.x];
  const Span queries = prefill_span(p, work.batch);
  const auto [first, end] =
      tile_from_end(queries.length, Tiles::kRows, Tiles::kWarpRows, work.tile);
  if (end <= first) return;

  const Span keys = key_span(p, work.batch);
  const Mask mask{queries.length, keys.length, p.window_left, p.window_right};
  QueryTileAttention<T, Tiles, HeadRows> attention(p, queries, {first, work.head}, end - first);
  attention.template run<false>(Kv(p, keys, work.head / p.group), mask,
                                mask.keys_seen(first, end - 1));
  attention.store();
}

}  // namespace flash
