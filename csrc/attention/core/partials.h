#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

// The columns of the output, in a kernel for keys of `head_dim`.
FLASH_HOST_DEVICE constexpr int output_width(int head_dim) {
  return lesser(head_dim, kMaxValueDim);
}

// For each (batch, query, head) and split, a float output row and its log-sum-exp in base 2.
struct Partials {
  int splits;   // The most that a sequence has.
  float* outs;  // Both null for one split.
  float* lses;
};

}  // namespace flash
