// Merges the results of attending to disjoint ranges of keys.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/common/launch.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// For each (batch, query, head) and split, a float output row and its log-sum-exp in base 2.
template <int kHeadDim>
struct Partials {
  int splits;
  float* outs;
  float* lses;

  Partials(const Params& p, int splits, Workspace& workspace)
      : splits(splits), outs(nullptr), lses(nullptr) {
    if (splits == 1) return;
    const int64_t rows = int64_t{p.batch} * p.max_queries * p.heads * splits;
    outs = static_cast<float*>(workspace.allocate(rows * (kHeadDim + 1) * sizeof(float)));
    lses = outs + rows * kHeadDim;
  }

  FLASH_DEVICE View out(const Params& p, int split) const { return view(p, outs, kHeadDim, split); }
  FLASH_DEVICE View lse(const Params& p, int split) const { return view(p, lses, 1, split); }

 private:
  FLASH_DEVICE View view(const Params& p, float* data, int width, int split) const {
    const int64_t head = splits * width;
    return {data + split * width, head * p.heads * p.max_queries, head * p.heads, head};
  }
};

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
__global__ void __launch_bounds__(kHeadDim, kMergeBlocks)
    merge_kernel(const __grid_constant__ Params p, const Partials<kHeadDim> partials) {
  const int head = blockIdx.x % p.heads;
  const int query = blockIdx.x / p.heads % p.max_queries;
  const Span queries = query_span(p, blockIdx.x / p.heads / p.max_queries);
  if (query >= queries.length) return;
  const float* lses = partials.lse(p, 0).template at<float>(queries.batch, query, head);
  const float* outs = partials.out(p, 0).template at<float>(queries.batch, query, head);
  merge_row<T, kHeadDim>(p, queries, query, head, outs, lses, partials.splits);
}

template <typename T, int kHeadDim>
void launch_merge(Launcher& launcher, const Params& p, const Partials<kHeadDim>& partials) {
  if (partials.splits == 1) return;
  launcher.launch(merge_kernel<T, kHeadDim>, int64_t{p.batch} * p.max_queries * p.heads, kHeadDim,
                  0, p, partials);
}

}  // namespace flash
