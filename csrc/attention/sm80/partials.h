#pragma once

namespace flash {

// For each (batch, query, head) and split, a float output row and its log-sum-exp in base 2.
struct Partials {
  int splits;
  float* outs;  // Both null for one split.
  float* lses;
};

}  // namespace flash
