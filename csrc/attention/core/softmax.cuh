// Softmax in base 2 over rows that arrive one tile at a time.
#pragma once

#include "csrc/attention/core/partials.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

struct RowTotal {
  float normaliser;  // Zero for a row that saw no key.
  Mass mass;
};

FLASH_DEVICE float log_sum_exp(Mass mass) { return (mass.reference + __log2f(mass.sum)) * kLn2; }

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
  // the reference rises, calls `shrink_row(i, by)` for the weighted sum so far. `kFirst` says that
  // this is a row's first tile, where it nearly always does.
  template <bool kFirst = false, typename Scores, typename ShrinkRow>
  FLASH_DEVICE void update(Scores& scores, float factor, ShrinkRow shrink_row) {
    float largest[kLaneRows];
    if (kFirst || may_overflow(scores, factor)) {
      find_largest(scores, largest);
      if (overflows(largest, factor)) {
#pragma unroll
        for (int i = 0; i < kLaneRows; ++i) raise(i, row_max(largest[i]) * factor, shrink_row);
        // Round the logits as their maximum was rounded. For huge logits, a fused multiply-add
        // below would weigh equal ones differently from tile to tile, so those always come here.
        scores.scale(factor);
        factor = 1;
      }
    }
    scores.for_each([&](int i, int, float& x) {
      x = ptx::exp2(fmaf(x, factor, -reference_[i]));
      sum_[i] += x;
    });
  }

  // The same for weights that are rounded to 8 bits. The largest of each row of the tile becomes
  // 2^kTopExponent, and `scales[i]` times those of row i are the weights. `pause()` is called
  // before `scales` are written. They count towards total() only through add_scaled().
  template <int kTopExponent, typename Scores, typename ShrinkRow, typename Pause>
  FLASH_DEVICE void update_scaled(Scores& scores, float factor, float (&scales)[kLaneRows],
                                  ShrinkRow shrink_row, Pause pause) {
    float tops[kLaneRows], offsets[kLaneRows];
    int bits[kLaneRows];
    bool usual = true;
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      bits[i] = row_max(largest_bits(scores, i));
      tops[i] = __int_as_float(bits[i]) * factor;
      offsets[i] = fmaf(__int_as_float(bits[i]), -factor, kTopExponent);
      usual &= bits[i] >= 0 && tops[i] <= fminf(reference_[i] + kHeadroom, kHugeLogit);
    }
    if (!__all_sync(ptx::kWholeWarp, usual)) {
      float largest[kLaneRows];
      bool huge = false;
#pragma unroll
      for (int i = 0; i < kLaneRows; ++i) {
        const float negative = row_max(largest_if_negative(scores, i));
        largest[i] = bits[i] >= 0 ? __int_as_float(bits[i]) : negative;
        tops[i] = largest[i] * factor;
        if (largest[i] == -kInfinity) largest[i] = 0;
        huge |= fabsf(largest[i] * factor) > kHugeLogit;
        offsets[i] = fmaf(largest[i], -factor, kTopExponent);
      }
      if (overflows(tops, 1)) {
#pragma unroll
        for (int i = 0; i < kLaneRows; ++i) raise(i, tops[i], shrink_row);
      }
      if (__any_sync(ptx::kWholeWarp, huge)) {
        scores.for_each([&](int i, int, float& x) { x -= largest[i]; });
#pragma unroll
        for (float& offset : offsets) offset = kTopExponent;
      }
    }
    scores.for_each([&](int i, int, float& x) { x = ptx::exp2(fmaf(x, factor, offsets[i])); });
    pause();
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      scales[i] = ptx::exp2(tops[i] - reference_[i] - kTopExponent);
    }
  }

  template <typename Scores>
  FLASH_DEVICE void add_scaled(Scores& scores, const float (&scales)[kLaneRows]) {
    scores.for_each([&](int i, int, float x) { sum_[i] = fmaf(x, scales[i], sum_[i]); });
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
  FLASH_DEVICE RowTotal total(int i, float sink) const { return total(i, sink, row_sum(sum_[i])); }

  // The same, if the whole row's `weights` were summed elsewhere.
  FLASH_DEVICE RowTotal total(int i, float sink, float weights) const {
    const float reference = fmaxf(reference_[i], sink);
    const float shrink = ptx::exp2(reference_[i] - reference);
    const float sum = fmaf(weights, shrink, ptx::exp2(sink - reference));
    return {sum == 0 ? 0 : __fdividef(shrink, sum), {reference, sum}};
  }

 private:
  static constexpr float kHeadroom = 8;     // Weights stay far below the largest fp16.
  static constexpr float kLowest = -3e38f;  // Finite, so that -infinity minus it is not NaN.

  static constexpr float kHugeLogit = 65536;  // Up to here, rounding moves a logit by under 2^-8.

  template <typename Scores>
  static FLASH_DEVICE void find_largest(const Scores& scores, float (&largest)[kLaneRows]) {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      largest[i] = scores(i, 0);
#pragma unroll
      for (int j = 1; j < Scores::kLaneColumns; ++j) largest[i] = fmaxf(largest[i], scores(i, j));
    }
  }

  FLASH_DEVICE bool overflows(const float (&largest)[kLaneRows], float factor) const {
    bool any = false;
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      any |= !(fmaf(largest[i], factor, -reference_[i]) <= kHeadroom);
      any |= fabsf(reference_[i]) > kHugeLogit;
    }
    return __any_sync(ptx::kWholeWarp, any);
  }

  // sm_90 finds the largest of three integers in one step, so these take half the steps of the
  // floats' maximum. Floats that are not negative are in the order of their bits, so this gives the
  // bits of a lane's largest score unless it is below `least`, or negative.
  template <typename Scores>
  static FLASH_DEVICE int largest_bits(const Scores& scores, int i, int least = ~0x7fffffff) {
    int bits[2] = {least, least};
#pragma unroll
    for (int j = 0; j < Scores::kLaneColumns; j += 2) {
      int& chain = bits[j / 2 % 2];
      chain = __vimax3_s32(chain, __float_as_int(scores(i, j)), __float_as_int(scores(i, j + 1)));
    }
    return greater(bits[0], bits[1]);
  }

  // Negative floats are in the opposite order.
  template <typename Scores>
  static FLASH_DEVICE float largest_if_negative(const Scores& scores, int i) {
    uint32_t bits = ~0u;
#pragma unroll
    for (int j = 0; j < Scores::kLaneColumns; j += 2) {
      bits = __vimin3_u32(bits, __float_as_uint(scores(i, j)), __float_as_uint(scores(i, j + 1)));
    }
    return __uint_as_float(bits);
  }

  template <typename Scores>
  FLASH_DEVICE bool may_overflow(const Scores& scores, float factor) const {
#if __CUDA_ARCH__ == 900
    float bounds[kLaneRows];
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) bounds[i] = __int_as_float(largest_bits(scores, i, 0));
    return overflows(bounds, factor);
#else
    return true;
#endif
  }

  template <typename ShrinkRow>
  FLASH_DEVICE void raise(int i, float logit, ShrinkRow shrink_row) {
    const float reference = fmaxf(reference_[i], logit);
    const float shrink = ptx::exp2(reference_[i] - reference);
    reference_[i] = reference;
    sum_[i] *= shrink;
    shrink_row(i, shrink);
  }

  float reference_[kLaneRows];
  float sum_[kLaneRows];  // This lane's share.
};

// A normalised weight, from its row's log-sum-exp in base 2. No weight exceeds 1, but the rounding
// of a huge log-sum-exp could make one overflow.
FLASH_DEVICE float recomputed_weight(float score, float factor, float minus_lse) {
  return ptx::exp2(ptx::min_or_nan(fmaf(score, factor, minus_lse), 0));
}

}  // namespace flash
