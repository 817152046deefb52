#pragma once

#include "csrc/paged/core/params.h"
#include "csrc/paged/paged.h"

namespace flash {

// Throws std::invalid_argument unless the kernels can run the call.
PagedParams validate_8_bit(const Attention& attention, const KvCache& cache);
PagedParams validate(const Attention& attention, const KvCache& cache, const Pages& pages);

}  // namespace flash
