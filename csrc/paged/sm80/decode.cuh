// Paged attention for sequences with few queries. A block is one warp with its own pipeline of
// copies, so every warp of the card multiplies, however few rows a tile has.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/sm80/attend.cuh"
#include "csrc/attention/sm80/merge.cuh"
#include "csrc/paged/sm80/decode_plan.cuh"
#include "csrc/paged/sm80/overlap.cuh"
#include "csrc/paged/sm80/paged_kv.cuh"

namespace flash {

// The rows of a share, in one KV head.
struct DecodeTile {
  Span queries;
  GroupRows rows;
  int row_count;
  int64_t first_result;  // The tile's results are indexed by (row, split) from here on.

  FLASH_DEVICE DecodeTile(const PagedParams& p, Share share, int kv_head)
      : queries(query_span(p, share.batch)),
        rows{share.tile * kDecodeRows, kv_head * p.group, static_cast<uint32_t>(p.group)},
        row_count(lesser(queries.length * p.group - rows.first, kDecodeRows)),
        first_result((int64_t{share.first_part} * p.kv_heads + kv_head * share.splits) *
                     kDecodeRows) {}

  // The split's results, of `width` floats each, by query and head.
  FLASH_DEVICE View results(float* all, int width, Share share) const {
    const int64_t row = share.splits * width;
    return {all + (first_result + share.split) * width - (rows.first + rows.first_head) * row, 0,
            rows.group * row, row};
  }
};

// What the decode kernel leaves for the merge.
struct DecodeResults {
  Share* merges;
  float* outs;  // As in Partials.
  float* lses;
};

template <typename T, typename Kv, typename Tiles>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kResidentBlocks)
    decode_kernel(const __grid_constant__ PagedParams p, const DecodePlan plan,
                  const DecodeResults results) {
  static_assert(Tiles::kRows == kDecodeRows, "the plan cuts tiles of this size");
  admit_next_kernel();
  const int kv_head = blockIdx.x % p.kv_heads;
  const Share share =
      plan.find(p, blockIdx.x / p.kv_heads, kv_head == 0 ? results.merges : nullptr);
  if (share.batch < 0) return;
  const DecodeTile tile(p, share, kv_head);

  const Span keys = key_span(p, share.batch);
  const Mask mask{tile.queries.length, keys.length, p.window_left, p.window_right};
  const Range seen = mask.keys_seen(tile.rows.query(0), tile.rows.query(tile.row_count - 1));
  QueryTileAttention<T, Tiles, GroupRows> attention(p, tile.queries, tile.rows, tile.row_count);
  attention.template run<false>(PagedKv<T, Kv, Tiles::kThreads, true>(p, keys, kv_head), mask,
                                split_keys(seen, Tiles::kKeys, share.split, share.splits));
  if (share.splits == 1) {
    attention.store();
  } else {
    attention.store_partial(tile.results(results.outs, Tiles::kHeadDim, share),
                            tile.results(results.lses, 1, share));
  }
}

// A block merges one row of a tile that has at most `rows`.
template <typename T, int kHeadDim>
__global__ void __launch_bounds__(kHeadDim, kMergeBlocks)
    merge_decode_kernel(const __grid_constant__ PagedParams p, const DecodeResults results,
                        const int rows) {
  wait_for_previous_kernel();
  const Share share = results.merges[blockIdx.x / rows / p.kv_heads];
  if (share.batch < 0) return;
  const DecodeTile tile(p, share, blockIdx.x / rows % p.kv_heads);
  const int row = blockIdx.x % rows;
  if (row >= tile.row_count) return;
  const int64_t first = tile.first_result + row * share.splits;
  merge_row<T, kHeadDim>(p, tile.queries, tile.rows.query(row), tile.rows.head(row),
                         results.outs + first * kHeadDim, results.lses + first, share.splits);
}

template <typename T, typename Kv, typename Tiles>
cudaError_t launch_decode(const PagedParams& p, const LaunchContext& context) {
  const DecodePlan plan(p, context.multiprocessors * Tiles::kResidentBlocks);
  if (plan.shares() >= INT32_MAX) return cudaErrorInvalidConfiguration;
  DecodeResults results{};
  if (plan.merges() > 0) {
    const int64_t rows = plan.parts() * p.kv_heads * kDecodeRows;
    results.merges = static_cast<Share*>(context.workspace->allocate(
        plan.merges() * sizeof(Share) + rows * (Tiles::kHeadDim + 1) * sizeof(float)));
    results.outs = reinterpret_cast<float*>(results.merges + plan.merges());
    results.lses = results.outs + rows * Tiles::kHeadDim;
  }

  Launcher launcher(context.stream);
  launcher.launch(decode_kernel<T, Kv, Tiles>, plan.shares() * p.kv_heads, Tiles::kThreads,
                  Tiles::kSharedBytes, p, plan, results);
  if (launcher.status() != cudaSuccess) return launcher.status();
  const int tile_rows = lesser(p.most_decode_queries * p.group, kDecodeRows);
  return launch_overlapping(merge_decode_kernel<T, Tiles::kHeadDim>,
                            plan.merges() * p.kv_heads * tile_rows, Tiles::kHeadDim, context.stream,
                            p, results, tile_rows);
}

}  // namespace flash
