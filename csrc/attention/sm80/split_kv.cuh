// The forward pass for few queries. The heads of a group share a tile, so that each key is read
// once, and several blocks share the keys, so that a small batch fills the card.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/sm80/append.cuh"
#include "csrc/attention/sm80/attend.cuh"
#include "csrc/attention/sm80/kv_source.cuh"
#include "csrc/attention/sm80/merge.cuh"

namespace flash {

template <typename T, typename Tiles>
FLASH_DEVICE void attend_split(const Params& p, const TileSchedule& schedule,
                               const Partials& partials) {
  const Work work = schedule[blockIdx.x];
  const int split = work.tile % partials.splits;
  Span queries = query_span(p, work.batch);
  queries.length = lesser(queries.length, p.max_queries);  // The partials hold no more.
  const auto [first, end] = tile_from_end(queries.length * p.group, Tiles::kRows, Tiles::kWarpRows,
                                          work.tile / partials.splits);
  if (end <= first) return;
  const int row_count = end - first;
  const GroupRows rows{first, work.head * p.group, static_cast<uint32_t>(p.group)};

  // The splits divide the keys that this tile sees, however long the cache is.
  const Span keys = key_span(p, work.batch);
  const Mask mask{queries.length, keys.length, p.window_left, p.window_right};
  const Range seen = mask.keys_seen(rows.query(0), rows.query(row_count - 1));

  QueryTileAttention<T, Tiles, GroupRows> attention(p, queries, rows, row_count);
  attention.template run<true>(StridedKv<T, Tiles::kThreads>(p, keys, work.head), mask,
                               split_keys(seen, Tiles::kKeys, split, partials.splits));
  if (partials.splits == 1) {
    attention.store();
  } else {
    attention.store_partial(partial_outs<Tiles::kHeadDim>(p, partials, split),
                            partial_lses(p, partials, split));
  }
}

}  // namespace flash
