#pragma once

#include <vector>

#include "csrc/attention/attention.h"
#include "csrc/attention/core/params.h"

namespace flash {

// Applies the rotary embedding of a cache, if it has one, and makes `p` read the results in place
// of its q and new_k. On the host, they last as long as this object.
class RotatedInputs {
 public:
  RotatedInputs(const Attention& attention, const KvCache& cache, Params& p, Workspace& workspace,
                cudaStream_t stream);

 private:
  std::vector<uint16_t> on_host_;
};

}  // namespace flash
