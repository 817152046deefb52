// The forward pass for few queries. The heads of a group share a tile, so that each key is read
// once, and several blocks share the keys, so that a small batch fills the card.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/core/split_count.h"
#include "csrc/attention/sm80/append.cuh"
#include "csrc/attention/sm80/attend.cuh"
#include "csrc/attention/sm80/kv_source.cuh"
#include "csrc/attention/sm80/merge.cuh"

namespace flash {

template <typename T, typename Tiles, bool kCausal>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kResidentBlocks)
    split_kv_kernel(const __grid_constant__ Params p, const TileSchedule schedule,
                    const Partials<Tiles::kHeadDim> partials) {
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
  const Mask mask{queries.length, keys.length, p.window_left, kCausal ? 0 : p.window_right};
  const Range seen = mask.keys_seen(rows.query(0), rows.query(row_count - 1));

  QueryTileAttention<T, Tiles, GroupRows> attention(p, queries, rows, row_count);
  attention.template run<true>(StridedKv<T, Tiles::kThreads>(p, keys, work.head), mask,
                               split_keys(seen, Tiles::kKeys, split, partials.splits));
  if (partials.splits == 1) {
    attention.store();
  } else {
    attention.store_partial(partials.out(p, split), partials.lse(p, split));
  }
}

template <typename T, typename Tiles, bool kCausal>
cudaError_t launch_split_kv(const Params& p, const LaunchContext& context) {
  const int tiles = ceil_div(p.max_queries * p.group, Tiles::kRows);
  const int64_t blocks = int64_t{p.batch} * p.kv_heads * tiles;
  const int keys = lesser(p.max_keys, p.window_left + p.max_queries);
  const int slots = context.multiprocessors * Tiles::kResidentBlocks;
  const int splits = blocks == 0 ? 1 : p.splits > 0 ? p.splits : choose_splits(blocks, slots, keys);
  const Partials<Tiles::kHeadDim> partials(p, splits, *context.workspace);
  const int64_t kv_bytes = int64_t{2} * p.max_keys * p.head_dim * sizeof(T);
  const TileSchedule schedule(p.batch, p.kv_heads, tiles * splits, kv_bytes, kCausal && tiles > 1);

  Launcher launcher(context.stream);
  launch_append<T>(launcher, p);
  launcher.launch(split_kv_kernel<T, Tiles, kCausal>, schedule.blocks(), Tiles::kThreads,
                  Tiles::kSharedBytes, p, schedule, partials);
  launch_merge<T>(launcher, p, partials);
  return launcher.status();
}

}  // namespace flash
