#pragma once

#include "csrc/attention/attention.h"
#include "csrc/attention/core/params.h"
#include "csrc/common/scratch.h"

namespace flash {

// Makes `p` read a bfloat16 copy of its e4m3 queries, for the kernels that take only 16 bits.
void widen_queries(const Attention& attention, Params& p, Scratch& scratch, cudaStream_t stream);

}  // namespace flash
