// Merges the results of attending to disjoint ranges of keys.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/attention/core/softmax.cuh"

namespace flash {

// Asking for few resident blocks lets ptxas spend registers on loads in flight.
FLASH_DEVICE constexpr int merge_blocks(int width) { return width > 256 ? 1 : 2; }

// A block merges one row, from its `splits` parts. Each thread takes a column, and each warp finds
// the weights for itself.
template <typename T, int kWidth>
FLASH_DEVICE void merge_row(const Params& p, Span queries, int query, int head, const float* outs,
                            const Mass* masses, int splits) {
  constexpr int kLaneSplits = kMaxSplits / 32;
  Mass lane_masses[kLaneSplits];
  float largest = -3e38f;  // Finite, so that splits without keys weigh zero and not NaN.
#pragma unroll
  for (int i = 0; i < kLaneSplits; ++i) {
    const int split = 32 * i + lane_index();
    lane_masses[i] = split < splits ? masses[split] : Mass{-kInfinity, 0};
    largest = fmaxf(largest, lane_masses[i].reference);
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
      parts[lane] = split < splits ? outs[split * kWidth + threadIdx.x] : 0;
    }
    const float own = lane_masses[i].sum * ptx::exp2(lane_masses[i].reference - largest);
#pragma unroll
    for (int lane = 0; lane < 32; ++lane) {
      const float weight = __shfl_sync(ptx::kWholeWarp, own, lane);
      total += weight;
      value += weight * parts[lane];
    }
  }
  value = total == 0 ? 0 : __fdividef(value, total);
  if (threadIdx.x < p.value_dim) {
    queries.at<T>(p.out, query, head)[threadIdx.x].bits = ptx::pack<T>(value, 0);
  }
  if (threadIdx.x == 0 && p.lse.data) {
    *queries.at<float>(p.lse, query, head) = log_sum_exp({largest, total});
  }
}

}  // namespace flash
