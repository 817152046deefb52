#pragma once

#include "csrc/attention/attention.h"
#include "csrc/attention/core/params.h"
#include "csrc/common/scratch.h"

namespace flash {

// Applies the rotary embedding of a cache, if it has one, and makes `p` read the results in place
// of its q and new_k.
void apply_rotary(const Attention& attention, const KvCache& cache, Params& p, Scratch& scratch,
                  cudaStream_t stream);

}  // namespace flash
