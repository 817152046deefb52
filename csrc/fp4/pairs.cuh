// MXFP4 from bfloat16, two elements at a time. Its scales are powers of two, so bfloat16 arithmetic
// gives the very bits that run.h does in float32, with half the instructions.
#pragma once

#include "csrc/common/ptx.cuh"
#include "csrc/fp4/run.h"

namespace flash::fp4 {

// A run of bfloat16. Each word holds two neighbours.
struct PairedRun {
  uint32_t pairs[kRun / 2];

  FLASH_DEVICE float largest() const {
    uint32_t both = magnitude(pairs[0]);
#pragma unroll
    for (int i = 1; i < kRun / 2; ++i) both = larger(both, magnitude(pairs[i]));
    const float2 halves = ptx::unpack<Bf16>(both);
    return larger_magnitude(halves.x, halves.y);
  }

  // The scale leaves no magnitude above 6.
  FLASH_DEVICE EncodedRun encode(BlockScale scale) const {
    const uint32_t factor = __byte_perm(bits_of(scale.factor), 0, 0x3232);
    const auto word = [&](int i) {
      return __byte_perm(__byte_perm(codes(i, factor), codes(i + 1, factor), 0x73),
                         __byte_perm(codes(i + 2, factor), codes(i + 3, factor), 0x73), 0x5410);
    };
    return scale.with_words(word(0), word(4));
  }

 private:
  // Puts the codes of a pair into the highest byte. It rounds as round_to_e2m1() does.
  FLASH_DEVICE uint32_t codes(int i, uint32_t factor) const {
    constexpr uint32_t kOneAndAHalf = 0x3fc03fc0, kPlus64 = 0x42804280, kMinus64 = 0xc280c280;
    constexpr uint32_t kLeastNormal = 0x00800080, kMinusZero = 0x80008000;
    const uint32_t scaled = multiply_add(magnitude(pairs[i]), factor, kMinusZero);
    const uint32_t size = larger(scaled, kOneAndAHalf);
    const uint32_t rounded = multiply_add(size, kPlus64, multiply_add(size, kMinus64, scaled));
    const uint32_t at_bit_6 = multiply_add(rounded, kLeastNormal, kMinusZero);
    return (at_bit_6 | (pairs[i] >> 6 & 0x02000200)) * (1 << 18 | 1 << 6);
  }

  static FLASH_DEVICE uint32_t magnitude(uint32_t x) {
    asm("abs.bf16x2 %0, %0;" : "+r"(x));
    return x;
  }

  static FLASH_DEVICE uint32_t larger(uint32_t a, uint32_t b) {
    asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  }

  static FLASH_DEVICE uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
  }
};

}  // namespace flash::fp4
