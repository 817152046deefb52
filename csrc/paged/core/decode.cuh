// How the blocks of a decode kernel find their tiles, and how their results are merged.
#pragma once

#include "csrc/attention/core/gaps.cuh"
#include "csrc/attention/core/group_tile.cuh"
#include "csrc/attention/core/merge.cuh"
#include "csrc/common/overlap.cuh"
#include "csrc/paged/core/decode_shares.cuh"
#include "csrc/paged/core/fault.h"

namespace flash {

// The rows of a share, in one KV head.
template <int kRows>
struct DecodeTile {
  Span queries;
  GroupRows rows;
  int row_count;
  int64_t first_result;  // The tile's results are indexed by (row, split) from here on.

  FLASH_DEVICE DecodeTile(const PagedParams& p, Share share, int kv_head)
      : queries(query_span(p, share.batch)),
        rows{share.tile * kRows, kv_head * p.group, static_cast<uint32_t>(p.group)},
        row_count(lesser(queries.length * p.group - rows.first, kRows)),
        first_result((int64_t{share.first_part} * p.kv_heads + kv_head * share.splits) * kRows) {}

  // The split's results, of `width` elements each, by query and head.
  template <typename T>
  FLASH_DEVICE View results(T* all, int width, Share share) const {
    const int64_t row = share.splits * width;
    return {all + (first_result + share.split) * width - (rows.first + rows.first_head) * row, 0,
            rows.group * row, row};
  }
};

FLASH_DEVICE void prefetch_line(const void* line) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

// Starts the first two steps' rows on their way to the L2 cache, so that memory is busy during the
// audit. A short share would lose more than it gains.
template <int kKeys, typename Kv>
FLASH_DEVICE void prefetch_share(const PagedParams& p, const GroupTile& tile) {
  constexpr int kLine = 128 / sizeof(Kv);
  if (tile.keys.length < 256 * tile.splits) return;
  const Range own = tile.own_keys(p, kKeys);
#pragma unroll 1
  for (int row = own.begin + threadIdx.x; row < lesser(own.end, own.begin + 2 * kKeys);
       row += blockDim.x) {
    const auto key = p.cache_row<const Kv>(p.k, tile.keys, row, tile.kv_head);
    const auto value = p.cache_row<const Kv>(p.v, tile.keys, row, tile.kv_head);
#pragma unroll 1
    for (int column = 0; key.exists && column < p.head_dim; column += kLine) {
      prefetch_line(key.data + column);
      if (column < p.value_dim) prefetch_line(value.data + column);
    }
  }
}

// As take_split, in csrc/attention/core/split_kv.cuh. `attend` takes `kKeys` keys of the type `Kv`
// in a step.
template <int kRows, int kWidth, int kKeys, typename Kv, typename Attend>
FLASH_DEVICE void take_share(const PagedParams& p, const DecodePlan& plan,
                             const DecodeResults& results, Attend attend) {
  wait_for_previous_kernel();
  admit_next_kernel();
  const uint32_t blocks = plan.sections * plan.room.shares * p.kv_heads;
  if (blockIdx.x >= blocks) return GapClearer::from_block(blocks).clear_output(p);
  const int kv_head = blockIdx.x % p.kv_heads;
  const Share share = ShareFinder<kRows>(plan).find(
      p, blockIdx.x / p.kv_heads, kv_head == 0 && threadIdx.x < 32 ? results.merges : nullptr);
  if (share.batch < 0) return;
  const DecodeTile<kRows> tile(p, share, kv_head);
  const auto split_results = [&] {
    return SplitResults{tile.results(results.outs, kWidth, share),
                        tile.results(results.masses, 1, share)};
  };
  const GroupTile own{
      tile.queries, key_span(p, share.batch), tile.rows, tile.row_count, kv_head, share.split,
      share.splits};
  prefetch_share<kKeys, Kv>(p, own);
  audit_and_attend<kWidth>(p, own, split_results, attend);
}

// A block merges one row of a tile that has at most `rows`.
template <typename T, int kRows, int kWidth>
FLASH_DEVICE void merge_shares(const PagedParams& p, const DecodeResults& results, int rows) {
  wait_for_previous_kernel();
  admit_next_kernel();
  const Share share = results.merges[blockIdx.x / rows / p.kv_heads];
  if (share.batch < 0) return;
  const DecodeTile<kRows> tile(p, share, blockIdx.x / rows % p.kv_heads);
  const int row = blockIdx.x % rows;
  if (row >= tile.row_count) return;
  const int64_t first = tile.first_result + row * share.splits;
  merge_row<T, kWidth>(p, tile.queries, tile.rows.query(row), tile.rows.head(row),
                       results.outs + first * kWidth, results.masses + first, share.splits);
}

}  // namespace flash
