// Lets a kernel take its place on the card while the one before it still runs. This hides a launch
// on sm_90 and later, and changes nothing on older cards.
#pragma once

#include <stdint.h>

#include "csrc/common/arithmetic.h"

namespace flash {

FLASH_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

FLASH_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// `kernel` must begin with wait_for_previous_kernel(). An empty grid launches nothing.
template <typename... Arguments>
cudaError_t launch_overlapping(void (*kernel)(Arguments...), int64_t blocks, int threads,
                               cudaStream_t stream, const Arguments&... arguments) {
  if (blocks == 0) return cudaSuccess;
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  // A new card may be running code that was compiled without the wait.
  cudaFuncAttributes compiled;
  if (const cudaError_t status = cudaFuncGetAttributes(&compiled, kernel)) return status;
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(blocks)),
                                  dim3(threads),
                                  0,
                                  stream,
                                  &overlap,
                                  compiled.ptxVersion >= 90};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace flash
