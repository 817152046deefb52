// A gap is a row of a result that lies outside every sequence. It is set to zero.
#pragma once

#include "csrc/attention/core/sequence.h"

namespace flash {

// A warp looks for gaps in this many rows at a time.
inline constexpr int kGapRows = 32;

// How many blocks of `threads` to add to a grid, so that they clear the gaps.
inline int gap_blocks(const Sequences& sequences, int threads) {
  constexpr int64_t kMost = 256;
  if (!sequences.may_leave_gaps()) return 0;
  return lesser(ceil_div(int64_t{sequences.entries()} * sequences.rows, threads), kMost);
}

}  // namespace flash
