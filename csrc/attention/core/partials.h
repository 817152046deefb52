#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

// The columns of the output, in a kernel for keys of `head_dim`.
FLASH_HOST_DEVICE constexpr int output_width(int head_dim) {
  return lesser(head_dim, kMaxValueDim);
}

// The sum of a row's weights, as sum * 2^reference. Its logarithm would be too coarse to weigh one
// split against another if the logits are huge.
struct alignas(8) Mass {
  float reference, sum;
};

// For each (batch, query, head) and split, a float output row and its mass.
struct Partials {
  int splits;   // The most that a sequence has.
  float* outs;  // Both null for one split.
  Mass* masses;
};

}  // namespace flash
