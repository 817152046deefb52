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

// A run, and the stored scale of its block.
struct EncodedRun {
  PackedRun values;
  uint8_t scale;
};

// A block's stored scale, and what multiplies its elements. A factor of 0 makes all codes 0.
struct alignas(16) BlockScale {
  uint8_t code;
  float factor;
  float step;  // The number that NVFP4's code stands for.

  FLASH_HOST_DEVICE EncodedRun encode(const Run& run) const {
    return with_words(pack_e2m1(run.x, factor), pack_e2m1(run.x + 8, factor));
  }

  FLASH_HOST_DEVICE EncodedRun with_words(uint32_t low, uint32_t high) const {
    const uint32_t keep = factor == 0 ? 0 : ~0u;
    return {{{low & keep, high & keep}}, code};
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

  // `largest` is that of the whole block. `kAdapts` is adapts() of the rule.
  template <bool kAdapts>
  FLASH_HOST_DEVICE EncodedRun encode(const Run& run, float largest) const {
    return scale(largest).encode(run);
  }

  FLASH_HOST_DEVICE BlockScale scale(float largest) const {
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
    const float range = target_ * (adapts(rule_) ? 256 : 448);
    encode_ = exact_quotient(range, *p.amax);
    decode_ = exact_quotient(*p.amax, range);
    inverse_ = exact_quotient(1, encode_);
  }

  // `scale_of` gives the same as scale(), perhaps from a table.
  template <bool kAdapts, typename ScaleOf>
  FLASH_HOST_DEVICE EncodedRun encode(const Run& run, float largest, ScaleOf scale_of) const {
    if (!(encode_ > 0 && encode_ <= kLargestFloat)) return {};
    const float exact = exact_quotient(largest, target_) * encode_;
    const BlockScale plain = scale_of(encode_e4m3(exact));
    if (!kAdapts) return plain.encode(run);

    const BlockScale wide = scale_of(encode_e4m3(exact * 1.5f));
    const auto by = [&](auto add) { return better(run, plain, wide, add); };
    return rule_ == ScaleRule::kMse   ? by([](float sum, float x) { return fmaf(x, x, sum); })
           : rule_ == ScaleRule::kMae ? by([](float sum, float x) { return sum + x; })
                                      : by([](float most, float x) { return fmaxf(most, x); });
  }

  template <bool kAdapts>
  FLASH_HOST_DEVICE EncodedRun encode(const Run& run, float largest) const {
    return encode<kAdapts>(run, largest, [this](uint8_t code) { return scale(code); });
  }

  FLASH_HOST_DEVICE BlockScale scale(uint8_t code) const {
    const float step = decode_e4m3(code);
    const float factor = fminf(exact_quotient(1, exact_product(inverse_, step)), kLargestFloat);
    return {code, code == 0 ? 0 : factor, step};
  }

  FLASH_HOST_DEVICE float decode(uint32_t value, uint8_t scale) const {
    return exact_product(decode_e2m1(value) * decode_e4m3(scale), decode_);
  }

 private:
  // The errors are in units of the global scale, where no square overflows or vanishes.
  template <typename Add>
  FLASH_HOST_DEVICE EncodedRun better(const Run& run, BlockScale plain, BlockScale wide,
                                      Add add) const {
    Run by_plain, by_wide;
    float plain_error = 0, wide_error = 0;
    for (int i = 0; i < kRun; ++i) {
      // A scale is rounded down by a third at most, so the wide one leaves nothing to saturate.
      by_plain.x[i] = round_to_e2m1(fminf(fabsf(run.x[i] * plain.factor), 6));
      by_wide.x[i] = round_to_e2m1(fabsf(run.x[i] * wide.factor));
      const float exact = fabsf(run.x[i] * encode_);
      plain_error = add(plain_error, fabsf(fmaf(by_plain.x[i], plain.step, -exact)));
      wide_error = add(wide_error, fabsf(fmaf(by_wide.x[i], wide.step, -exact)));
    }
    const bool widens = wide_error < plain_error;
    Run chosen;
    for (int i = 0; i < kRun; ++i) chosen.x[i] = widens ? by_wide.x[i] : by_plain.x[i];
    return (widens ? wide : plain)
        .with_words(pack_rounded(chosen.x, run.x), pack_rounded(chosen.x + 8, run.x + 8));
  }

  ScaleRule rule_;
  float target_;
  float encode_, decode_, inverse_;
};

}  // namespace flash::fp4
