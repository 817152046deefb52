// Checks a call and describes it for the kernels. Each function throws std::invalid_argument.
#pragma once

#include "csrc/attention/attention.h"
#include "csrc/attention/params.h"

namespace flash {

Params validate(const Attention& attention);
Params validate(const Attention& attention, const KvCache& cache);
BackwardParams validate(const Attention& attention, const Gradients& gradients);

}  // namespace flash
