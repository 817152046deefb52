// The arithmetic on one run of 16 elements, for both host and device code. docs/fp4.md defines it.
#pragma once

#include "csrc/fp4/numbers.h"
#include "csrc/fp4/params.h"

namespace flash::fp4 {

struct Run {
  float x[kRun];

  FLASH_HOST_DEVICE float largest() const {
    float largest = x[0];
    for (int i = 1; i < kRun; ++i) largest = larger_magnitude(largest, x[i]);
    return largest;
  }

  // The Hadamard transform with fixed signs, not yet rounded to the input's type.
  FLASH_HOST_DEVICE void transform() {
    constexpr uint32_t kNegated = 0b1101'0111'1110'1000;  // The first element is the lowest bit.
    // Adding zero keeps zeros positive.
    for (int i = 0; i < kRun; ++i) x[i] = fmaf(x[i], kNegated >> i & 1 ? -0.25f : 0.25f, 0);
    for (int level = 0; level < 4; ++level) {
      for (int i = 0; i < kRun; ++i) {
        const int partner = i | 1 << level;
        if (partner == i) continue;
        const float difference = x[i] - x[partner];
        x[i] += x[partner];
        x[partner] = difference;
      }
    }
  }
};

struct alignas(8) PackedRun {
  uint32_t words[2];
};

// A block's stored scale, and what multiplies its elements. A factor of 0 makes all codes 0.
struct BlockScale {
  uint8_t code;
  float factor;

  FLASH_HOST_DEVICE PackedRun pack(const Run& run) const {
    const uint32_t keep = factor == 0 ? 0 : ~0u;
    return {{pack_e2m1(run.x, factor) & keep, pack_e2m1(run.x + 8, factor) & keep}};
  }
};

// What a rule maps the largest magnitude of a block to.
FLASH_HOST_DEVICE float block_target(ScaleRule rule) { return rule == ScaleRule::kStatic4 ? 4 : 6; }

template <Format kFormat>
class Scaler;

template <>
class Scaler<Format::kMxfp4> {
 public:
  FLASH_HOST_DEVICE explicit Scaler(const Params& p) : target_(block_target(p.rule)) {}

  // `largest` is that of the whole block.
  FLASH_HOST_DEVICE BlockScale choose(const Run&, float largest) const {
    const uint8_t code = encode_e8m0(exact_quotient(largest, target_));
    return {code, code == kE8m0Nan ? 0 : decode_e8m0(254 - code)};
  }

  FLASH_HOST_DEVICE float decode(uint32_t value, uint8_t scale) const {
    return exact_product(decode_e2m1(value), decode_e8m0(scale));
  }

 private:
  float target_;
};

template <>
class Scaler<Format::kNvfp4> {
 public:
  FLASH_HOST_DEVICE explicit Scaler(const Params& p)
      : rule_(p.rule), target_(block_target(p.rule)) {
    const float range = target_ * (adapts() ? 256 : 448);
    encode_ = exact_quotient(range, *p.amax);
    decode_ = exact_quotient(*p.amax, range);
    inverse_ = exact_quotient(1, encode_);
  }

  FLASH_HOST_DEVICE BlockScale choose(const Run& run, float largest) const {
    if (!(encode_ > 0 && encode_ <= kLargestFloat)) return {0, 0};
    const float exact = exact_quotient(largest, target_) * encode_;
    const BlockScale plain = rounded(exact);
    if (!adapts()) return plain;
    const BlockScale wide = rounded(exact * 1.5f);
    const auto better = [&](auto add) {
      return error(run, wide, add) < error(run, plain, add) ? wide : plain;
    };
    if (rule_ == ScaleRule::kMse) return better([](float sum, float x) { return fmaf(x, x, sum); });
    if (rule_ == ScaleRule::kMae) return better([](float sum, float x) { return sum + x; });
    return better([](float most, float x) { return fmaxf(most, x); });
  }

  FLASH_HOST_DEVICE float decode(uint32_t value, uint8_t scale) const {
    return exact_product(decode_e2m1(value) * decode_e4m3(scale), decode_);
  }

 private:
  FLASH_HOST_DEVICE bool adapts() const {
    return rule_ != ScaleRule::kStatic6 && rule_ != ScaleRule::kStatic4;
  }

  FLASH_HOST_DEVICE BlockScale rounded(float exact) const {
    const uint8_t code = encode_e4m3(exact);
    return {code, code == 0 ? 0
                            : fminf(exact_quotient(1, exact_product(inverse_, decode_e4m3(code))),
                                    kLargestFloat)};
  }

  // In units of the global scale, where no square overflows or vanishes.
  template <typename Add>
  FLASH_HOST_DEVICE float error(const Run& run, BlockScale scale, Add add) const {
    const float step = decode_e4m3(scale.code);
    float total = 0;
    for (int i = 0; i < kRun; ++i) {
      const float rounded = rounded_e2m1_magnitude(run.x[i] * scale.factor);
      total = add(total, fabsf(fmaf(rounded, step, -fabsf(run.x[i] * encode_))));
    }
    return total;
  }

  ScaleRule rule_;
  float target_;
  float encode_, decode_, inverse_;
};

}  // namespace flash::fp4
