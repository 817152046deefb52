#pragma once

#include <cuda_runtime_api.h>

#include "csrc/common/workspace.h"

namespace flash {

// The most shared memory that a block gets on every supported card: the limit of sm_86 and sm_89.
inline constexpr int kPortableSharedBytes = 99 * 1024;

// What a point needs to know, besides its problem, to plan and launch its kernels.
struct LaunchContext {
  cudaStream_t stream;
  Workspace* workspace;
  int multiprocessors;
  int shared_bytes;  // The most that one block may use.
};

}  // namespace flash
