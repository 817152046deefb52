// How the blocks of a kernel for few queries divide keys that are evenly spaced.
#pragma once

#include "csrc/attention/core/gaps.cuh"
#include "csrc/attention/core/group_tile.cuh"
#include "csrc/attention/core/merge.cuh"
#include "csrc/attention/core/partials.h"
#include "csrc/attention/core/split_count.h"
#include "csrc/common/overlap.cuh"

namespace flash {

// The partials hold no more than max_queries.
FLASH_DEVICE Span split_queries(const Params& p, int batch) {
  Span queries = query_span(p, batch);
  queries.length = lesser(queries.length, p.max_queries);
  return queries;
}

FLASH_DEVICE int splits_of(const Params& p, const Partials& partials, Span queries) {
  if (!has_invariant_splits(p)) return partials.splits;
  const Mask mask = mask_of(p, queries.length, key_span(p, queries.batch).length);
  return lesser(invariant_splits(mask.keys_seen_by_any().length()), partials.splits);
}

template <int kWidth>
FLASH_DEVICE SplitResults split_results(const Params& p, const Partials& partials, int batch,
                                        int split) {
  const auto view = [&](auto* data, int width) -> View {
    const int64_t head = partials.splits * width, query = head * p.heads;
    return {data + batch * query * p.max_queries + split * width, 0, query, head};
  };
  return {view(partials.outs, kWidth), view(partials.masses, 1)};
}

// Calls `attend(tile, results)` if this block has a tile of up to `kRows`. `results()` returns its
// SplitResults. The blocks after those of the schedule clear the gaps.
template <int kRows, int kWidth, typename Attend>
FLASH_DEVICE void take_split(const Params& p, const TileSchedule& schedule,
                             const Partials& partials, Attend attend) {
  wait_for_previous_kernel();
  admit_next_kernel();
  if (blockIdx.x >= schedule.blocks()) {
    return GapClearer::from_block(schedule.blocks()).clear_output(p);
  }
  const Work work = schedule[blockIdx.x];
  const Span queries = split_queries(p, work.batch);
  const int split = work.tile % partials.splits, splits = splits_of(p, partials, queries);
  const auto [first, end] =
      tile_from_end(queries.length * p.group, kRows, 16, work.tile / partials.splits);
  if (end <= first || split >= splits) return;
  const GroupRows rows{first, work.head * p.group, static_cast<uint32_t>(p.group)};
  audit_and_attend<kWidth>(
      p, {queries, key_span(p, work.batch), rows, end - first, work.head, split, splits},
      [&] { return split_results<kWidth>(p, partials, work.batch, split); }, attend);
}

template <typename T, int kWidth>
FLASH_DEVICE void merge_splits(const Params& p, const Partials& partials) {
  wait_for_previous_kernel();
  admit_next_kernel();
  const int head = blockIdx.x % p.heads;
  const int query = blockIdx.x / p.heads % p.max_queries;
  const Span queries = split_queries(p, blockIdx.x / p.heads / p.max_queries);
  const int splits = splits_of(p, partials, queries);
  if (query >= queries.length || splits == 1) return;
  const SplitResults first = split_results<kWidth>(p, partials, queries.batch, 0);
  merge_row<T, kWidth>(p, queries, query, head, first.outs.at<float>(0, query, head),
                       first.masses.at<Mass>(0, query, head), splits);
}

}  // namespace flash
