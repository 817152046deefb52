// The two 8-bit element types, and their exact conversion to 16 bits on any card.
#pragma once

#include "csrc/common/ptx.cuh"

namespace flash {

struct E4m3 {
  static constexpr int kExponentBits = 4;
  uint8_t bits;
};

struct E5m2 {
  static constexpr int kExponentBits = 5;
  uint8_t bits;
};

// Converts bytes 1 and 3 of `word` to a pair of T.
template <typename T, typename Fp8>
FLASH_DEVICE uint32_t widen_odd_bytes(uint32_t word) {
  constexpr int kWideExponentBits = T::kIsBf16 ? 8 : 5;
  constexpr int kShift = kWideExponentBits - Fp8::kExponentBits;
  if constexpr (kShift == 0) {
    return word & 0xff00ff00u;
  } else {
    constexpr uint32_t kBoth = 0x10001, kSigns = 0x8000 * kBoth;
    constexpr int kMantissaBits = 15 - kWideExponentBits;
    constexpr int kWideBias = (1 << (kWideExponentBits - 1)) - 1;
    constexpr int kBias = (1 << (Fp8::kExponentBits - 1)) - 1;
    // In T's fields, the bits are the value times a power of two, even for subnormal numbers.
    const uint32_t moved = (word & kSigns) | (word >> kShift & (0x7f00 >> kShift) * kBoth);
    constexpr uint32_t kRebias = (2 * kWideBias - kBias) << kMantissaBits;
    const uint32_t value = ptx::multiply_add_pairs<T>(moved, kRebias * kBoth, kSigns);

    // Infinity and NaN are now just above the largest finite value, 448 or 57,344. Times 1.125 and
    // a power of two, they alone overflow, and zero times that brings NaN back.
    constexpr int kTopExponent = Fp8::kExponentBits == 4 ? 8 : 15;
    constexpr uint32_t kOverflow = (8 * (2 * kWideBias - kTopExponent) + 1) << (kMantissaBits - 3);
    const uint32_t probe = ptx::multiply_add_pairs<T>(value, kOverflow * kBoth, kSigns);
    return ptx::multiply_add_pairs<T>(probe, 0, value);
  }
}

template <typename T, typename Fp8>
FLASH_DEVICE uint32_t widen_even_bytes(uint32_t word) {
  return widen_odd_bytes<T, Fp8>(word << 8);
}

}  // namespace flash
