// The two 16-bit element types. Kernels only move them and hand them to PTX, so they can do
// without cuda_fp16.h and cuda_bf16.h and the time that these take to parse.
#pragma once

#include "csrc/common/integers.h"

namespace flash {

struct Fp16 {
  static constexpr bool kIsBf16 = false;
  uint16_t bits;
};

struct Bf16 {
  static constexpr bool kIsBf16 = true;
  uint16_t bits;
};

}  // namespace flash
