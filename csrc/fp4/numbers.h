// The small float types of FP4, for both host and device code.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#include <string.h>
#endif

#include "csrc/common/arithmetic.h"

namespace flash::fp4 {

inline constexpr float kLargestFloat = 3.40282347e38f;
inline constexpr uint8_t kE8m0Nan = 255;
inline constexpr uint32_t kNanBits = 0x7fc00000;

FLASH_HOST_DEVICE uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

FLASH_HOST_DEVICE float from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

// The larger magnitude, or NaN if either is NaN.
FLASH_HOST_DEVICE float larger_magnitude(float a, float b) {
#ifdef __CUDA_ARCH__
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(fabsf(a)), "f"(fabsf(b)));
  return a;
#else
  return from_bits(greater(bits_of(fabsf(a)), bits_of(fabsf(b))));
#endif
}

// These two keep subnormal numbers and round to nearest even under --use_fast_math.
FLASH_HOST_DEVICE float exact_product(float a, float b) {
#ifdef __CUDA_ARCH__
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a * b;
#endif
}

FLASH_HOST_DEVICE float exact_quotient(float a, float b) {
#ifdef __CUDA_ARCH__
  asm("div.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a / b;
#endif
}

// Rounds a magnitude below 7 to E2M1. The last bit of 2^22 times `size` is one step of E2M1
// there, so the float adder rounds to nearest, with ties to the even code.
FLASH_HOST_DEVICE float round_to_e2m1(float magnitude) {
  const float size = fmaxf(magnitude, 1.5f);
  return fmaf(size, 0x1p22f, fmaf(size, -0x1p22f, magnitude));
}

// Packs eight magnitudes of E2M1, with the signs of `x`. The first takes the lowest four bits.
FLASH_HOST_DEVICE uint32_t pack_rounded(const float* magnitudes, const float* x) {
  const auto code_at_bit_22 = [&](int i) {
    return bits_of(exact_product(magnitudes[i], 0x1p-126f));
  };
  uint32_t codes = 0, signs = 0;
  for (int i = 6; i >= 0; i -= 2) {
    codes = 256 * codes + ((16 * code_at_bit_22(i + 1) + code_at_bit_22(i)) >> 22);
  }
  for (int i = 7; i >= 0; --i) {
#ifdef __CUDA_ARCH__
    signs = __funnelshift_l(bits_of(x[i]), signs, 4);
#else
    signs = signs << 4 | bits_of(x[i]) >> 28;
#endif
  }
  return codes | (signs & 0x88888888u);
}

// Rounds eight products x[i] * factor to E2M1, and packs them.
FLASH_HOST_DEVICE uint32_t pack_e2m1(const float* x, float factor) {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
  uint32_t codes = 0;
  for (int i = 6; i >= 0; i -= 2) {
    uint32_t pair;
    asm("{ .reg .b8 pair; cvt.rn.satfinite.e2m1x2.f32 pair, %1, %2; cvt.u32.u8 %0, pair; }"
        : "=r"(pair)
        : "f"(x[i + 1] * factor), "f"(x[i] * factor));
    codes = codes << 8 | pair;
  }
  return codes;
#else
  float magnitudes[8];
  for (int i = 0; i < 8; ++i) magnitudes[i] = round_to_e2m1(fminf(fabsf(x[i] * factor), 6));
  return pack_rounded(magnitudes, x);
#endif
}

// Reads the lowest four bits. Placed at the foot of a float's exponent, they are its value / 2^126.
FLASH_HOST_DEVICE float decode_e2m1(uint32_t code) {
  return exact_product(from_bits((code & 8) << 28 | (code & 7) << 22), 0x1p126f);
}

// Rounds a magnitude to nearest, ties to even, saturating.
FLASH_HOST_DEVICE uint8_t encode_e4m3(float x) {
  x = fminf(x, 448);
  // The last bit of this float is worth one step of E4M3 at x.
  const float base = from_bits(bits_of(fmaxf(x, 0x1p-6f)) & 0x7f800000u) * 0x1p20f;
  return bits_of(exact_product(x + base - base, 0x1p-120f)) >> 20;
}

FLASH_HOST_DEVICE float decode_e4m3(uint32_t code) {
  if ((code & 127) == 127) return from_bits(kNanBits);
  return exact_product(from_bits((code & 128) << 24 | (code & 127) << 20), 0x1p120f);
}

// Rounds a magnitude up to a power of two, at least 2^-127.
FLASH_HOST_DEVICE uint8_t encode_e8m0(float x) {
  if (!(x <= kLargestFloat)) return kE8m0Nan;
  return bits_of(x) <= bits_of(0x1p-127f) ? 0 : (bits_of(x) + 0x7fffffu) >> 23;
}

FLASH_HOST_DEVICE float decode_e8m0(uint32_t code) {
  return code == kE8m0Nan ? from_bits(kNanBits) : code == 0 ? 0x1p-127f : from_bits(code << 23);
}

}  // namespace flash::fp4
