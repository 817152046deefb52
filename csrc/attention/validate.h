// Checks a call and describes it for the kernels. Each function throws std::invalid_argument.
#pragma once

#include "csrc/attention/attention.h"
#include "csrc/attention/core/params.h"
#include "csrc/attention/tensor_checker.h"

namespace flash {

Params validate(const Attention& attention);
Params validate(const Attention& attention, const KvCache& cache);
BackwardParams validate(const Attention& attention, const Gradients& gradients);

// The parts of these that other layouts of k and v share.
struct KvSizes {
  int64_t rows;
  int64_t heads;
};

Params read_all_but_kv(const Attention& attention, const TensorChecker& check, KvSizes kv,
                       Access results);
void read_append_and_splits(const KvCache& cache, const TensorChecker& check, Params& p);

}  // namespace flash
