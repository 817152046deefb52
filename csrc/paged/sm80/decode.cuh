// Paged attention for sequences with few queries. A block is one warp with its own pipeline of
// copies, so every warp of the card multiplies, however few rows a tile has.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/sm80/attend.cuh"
#include "csrc/attention/sm80/merge.cuh"
#include "csrc/paged/sm80/decode_shares.cuh"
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

template <typename T, typename Kv, typename Tiles>
FLASH_DEVICE void decode_share(const PagedParams& p, const DecodePlan& plan,
                               const DecodeResults& results) {
  static_assert(Tiles::kRows == kDecodeRows, "the plan cuts tiles of this size");
  admit_next_kernel();
  const int kv_head = blockIdx.x % p.kv_heads;
  const Share share =
      ShareFinder(plan).find(p, blockIdx.x / p.kv_heads, kv_head == 0 ? results.merges : nullptr);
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
FLASH_DEVICE void merge_shares(const PagedParams& p, const DecodeResults& results, int rows) {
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

}  // namespace flash
