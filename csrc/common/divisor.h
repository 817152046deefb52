#pragma once

#include "csrc/common/arithmetic.h"

namespace flash {

// A divisor that the host prepares, so that a kernel divides by one multiplication and one shift.
struct Divisor {
  int value;
  uint32_t multiplier;
  int shift;

  // `value` is from 1 to 2^30.
  static FLASH_HOST_DEVICE Divisor of(int value) {
    int shift = 31;
    while (int64_t{1} << (shift - 31) < value) ++shift;
    return {value, static_cast<uint32_t>(ceil_div(uint64_t{1} << shift, value)), shift};
  }

  // `number` is not negative.
  FLASH_HOST_DEVICE int quotient(int number) const {
    return static_cast<int>(static_cast<uint32_t>(number) * uint64_t{multiplier} >> shift);
  }
  FLASH_HOST_DEVICE int remainder(int number) const { return number - quotient(number) * value; }
};

}  // namespace flash
