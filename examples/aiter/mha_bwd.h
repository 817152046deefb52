#pragma once

#include <climits>
#include <stdexcept>
#include <string>

#include "aiter/kernels.dispatch.h"

namespace aiter {

// Returns the status and the name of the first back end of the receipt that takes the call.
// Throws kernelgen::MissingKernel if none does.
inline kernelgen::Served<int> mha_bwd(const BackwardArgs& args) {
  if (args.heads < 1 || args.length < 1 || args.heads > INT_MAX / args.length) {
    throw std::invalid_argument("heads and length are " + std::to_string(args.heads) + " and " +
                                std::to_string(args.length) +
                                "; expected positive numbers with a product below 2^31");
  }
  return chain::call({args.causal, args.head_dim}, args);
}

}  // namespace aiter
