// The forward pass for many queries: a block takes one tile of one head through all its keys.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/sm80/attend.cuh"
#include "csrc/attention/sm80/kv_source.cuh"
#include "csrc/common/launch.cuh"

namespace flash {

template <typename T, typename Tiles, bool kCausal, typename Kv>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kResidentBlocks)
    forward_kernel(const __grid_constant__ typename Kv::Problem p, const TileSchedule schedule) {
  const Work work = schedule[blockIdx.x];
  const Span queries = prefill_span(p, work.batch);
  const auto [first, end] =
      tile_from_end(queries.length, Tiles::kRows, Tiles::kWarpRows, work.tile);
  if (end <= first) return;

  const Span keys = key_span(p, work.batch);
  const Mask mask{queries.length, keys.length, p.window_left, kCausal ? 0 : p.window_right};
  QueryTileAttention<T, Tiles, HeadRows> attention(p, queries, {first, work.head}, end - first);
  attention.template run<false>(Kv(p, keys, work.head / p.group), mask,
                                mask.keys_seen(first, end - 1));
  attention.store();
}

// `Kv` reads the keys and values that `p` describes.
template <typename T, typename Tiles, bool kCausal, typename Kv = StridedKv<T, Tiles::kThreads>>
cudaError_t launch_forward(const typename Kv::Problem& p, const LaunchContext& context) {
  const TileSchedule schedule = schedule_queries(p, Tiles::kRows);
  Launcher launcher(context.stream);
  launcher.launch(forward_kernel<T, Tiles, kCausal, Kv>, schedule.blocks(), Tiles::kThreads,
                  Tiles::kSharedBytes, p, schedule);
  return launcher.status();
}

}  // namespace flash
