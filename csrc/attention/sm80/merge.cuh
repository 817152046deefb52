// Merges the results of attending to disjoint ranges of keys.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/attention/sm80/partials.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// One split's part of `data`, which has `width` floats in a row.
FLASH_DEVICE View split_view(const Params& p, int splits, float* data, int width, int split) {
  const int64_t head = splits * width;
  return {data + split * width, head * p.heads * p.max_queries, head * p.heads, head};
}

template <int kHeadDim>
FLASH_DEVICE View partial_outs(const Params& p, const Partials& partials, int split) {
  return split_view(p, partials.splits, partials.outs, kHeadDim, split);
}

FLASH_DEVICE View partial_lses(const Params& p, const Partials& partials, int split) {
  return split_view(p, partials.splits, partials.lses, 1, split);
}

// Asking for few resident blocks lets ptxas spend registers on loads in flight.
inline constexpr int kMergeBlocks = 2;

// A block merges one row, from its `splits` parts. Each thread takes a column, and each warp finds
// the weights for itself.
template <typename T, int kHeadDim>
FLASH_DEVICE void merge_row(const Params& p, Span queries, int query, int head, const float* outs,
                            const float* lses, int splits) {
  constexpr int kLaneSplits = kMaxSplits / 32;
  float lane_lses[kLaneSplits];
  float largest = -3e38f;  // Finite, so that splits without keys weigh zero and not NaN.
#pragma unroll
  for (int i = 0; i < kLaneSplits; ++i) {
    const int split = 32 * i + lane_index();
    lane_lses[i] = split < splits ? lses[split] : -kInfinity;
    largest = fmaxf(largest, lane_lses[i]);
  }
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(ptx::kWholeWarp, largest, distance));
  }

  float total = 0;
  float value = 0;
#pragma unroll
  for (int i = 0; i < kLaneSplits; ++i) {
    if (32 * i >= splits) break;
    // The time goes in waiting for loads, so 32 are on their way at once.
    float parts[32];
#pragma unroll
    for (int lane = 0; lane < 32; ++lane) {
      const int split = 32 * i + lane;
      parts[lane] = split < splits ? outs[split * kHeadDim + threadIdx.x] : 0;
    }
    const float own = ptx::exp2(lane_lses[i] - largest);
#pragma unroll
    for (int lane = 0; lane < 32; ++lane) {
      const float weight = __shfl_sync(ptx::kWholeWarp, own, lane);
      total += weight;
      value += weight * parts[lane];
    }
  }
  value = total == 0 ? 0 : __fdividef(value, total);
  if (threadIdx.x < p.head_dim) {
    queries.at<T>(p.out, query, head)[threadIdx.x].bits = ptx::pack<T>(value, 0);
  }
  if (threadIdx.x == 0 && p.lse.data) {
    *queries.at<float>(p.lse, query, head) = (largest + __log2f(total)) * kLn2;
  }
}

template <typename T, int kHeadDim>
FLASH_DEVICE void merge_splits(const Params& p, const Partials& partials) {
  const int head = blockIdx.x % p.heads;
  const int query = blockIdx.x / p.heads % p.max_queries;
  const Span queries = query_span(p, blockIdx.x / p.heads / p.max_queries);
  if (query >= queries.length) return;
  const float* lses = partial_lses(p, partials, 0).at<float>(queries.batch, query, head);
  const float* outs =
      partial_outs<kHeadDim>(p, partials, 0).template at<float>(queries.batch, query, head);
  merge_row<T, kHeadDim>(p, queries, query, head, outs, lses, partials.splits);
}

}  // namespace flash
