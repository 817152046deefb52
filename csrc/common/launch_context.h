#pragma once

#include <cuda_runtime_api.h>

#include "csrc/common/workspace.h"

namespace flash {

// What the host needs to know, besides the problem, to plan and launch the kernels of a point.
struct LaunchContext {
  cudaStream_t stream;
  Workspace* workspace;
  int multiprocessors;
  int shared_bytes;  // The most that one block may use.
};

}  // namespace flash
