// Softmax in base 2 over rows that arrive one tile at a time.
#pragma once

#include "csrc/common/warp_matrix.cuh"

namespace flash {

struct RowTotal {
  float normaliser;  // Zero for a row that saw no key.
  float lse;         // In base 2.
};

// A row's weights are 2^(logit - reference). Any reference gives the same softmax, so it need not
// be the exact maximum: it is raised only when a weight would exceed 2^kHeadroom. Most tiles then
// skip both the reduction across lanes and the rescaling of the output.
template <int kRows>
class OnlineSoftmax {
 public:
  static constexpr int kLaneRows = kRows / 8;

  FLASH_DEVICE OnlineSoftmax() {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      reference_[i] = kLowest;
      sum_[i] = 0;
    }
  }

  // Replaces `scores`, whose logits are `factor` (positive) times their values, with weights. If
  // the reference rises, calls `shrink_row(i, by)` for the weighted sum so far.
  template <typename Scores, typename ShrinkRow>
  FLASH_DEVICE void update(Scores& scores, float factor, ShrinkRow shrink_row) {
    float largest[kLaneRows];
    bool overflows = false;
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      largest[i] = scores(i, 0);
#pragma unroll
      for (int j = 1; j < Scores::kLaneColumns; ++j) largest[i] = fmaxf(largest[i], scores(i, j));
      overflows |= fmaf(largest[i], factor, -reference_[i]) > kHeadroom;
    }

    if (__any_sync(ptx::kWholeWarp, overflows)) {
#pragma unroll
      for (int i = 0; i < kLaneRows; ++i) {
        const float reference = fmaxf(reference_[i], row_max(largest[i]) * factor);
        const float shrink = ptx::exp2(reference_[i] - reference);
        reference_[i] = reference;
        sum_[i] *= shrink;
        shrink_row(i, shrink);
      }
      // Round the logits as their maximum was rounded. For huge logits, a fused multiply-add below
      // would differ from the reference by enough to overflow or underflow the whole row.
      scores.scale(factor);
      factor = 1;
    }

#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
#pragma unroll
      for (int j = 0; j < Scores::kLaneColumns; ++j) {
        scores(i, j) = ptx::exp2(fmaf(scores(i, j), factor, -reference_[i]));
        sum_[i] += scores(i, j);
      }
    }
  }

  // Always 0, since no sum is negative, but computed from every weight so far.
  FLASH_DEVICE uint32_t zero_after_weights() const {
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) bits |= __float_as_uint(sum_[i]);
    return __any_sync(ptx::kWholeWarp, bits >> 31);
  }

  // Of this lane's row `i`, with one more logit that has no value: `sink`, which may be -infinity.
  // The whole warp calls this.
  FLASH_DEVICE RowTotal total(int i, float sink) const {
    const float reference = fmaxf(reference_[i], sink);
    const float shrink = ptx::exp2(reference_[i] - reference);
    const float sum = fmaf(row_sum(sum_[i]), shrink, ptx::exp2(sink - reference));
    return {sum == 0 ? 0 : __fdividef(shrink, sum), reference + __log2f(sum)};
  }

 private:
  static constexpr float kHeadroom = 8;     // Weights stay far below the largest fp16.
  static constexpr float kLowest = -3e38f;  // Finite, so that -infinity minus it is not NaN.

  float reference_[kLaneRows];
  float sum_[kLaneRows];  // This lane's share.
};

// A normalised weight, from its row's log-sum-exp in base 2. No weight exceeds 1, but the rounding
// of a huge log-sum-exp could make one overflow.
FLASH_DEVICE float recomputed_weight(float score, float factor, float minus_lse) {
  return ptx::exp2(ptx::min_or_nan(fmaf(score, factor, minus_lse), 0));
}

}  // namespace flash
