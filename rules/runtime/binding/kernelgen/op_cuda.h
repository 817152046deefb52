// What the generated source of a kernel_op calls if the op runs on a GPU.
#pragma once

#include "kernelgen/cuda_device.h"
#include "kernelgen/op.h"

namespace kernelgen::op {

template <typename Status>
void check_cuda_status(const char* name, bool on_gpu, Status status) {
  if constexpr (std::is_same_v<Status, cudaError_t>) {
    internal::check_cuda(status, name);
  } else {
    check_status(name, status);
    // `<<<>>>` reports a failed launch in no other way.
    if (on_gpu) internal::check_cuda(cudaGetLastError(), name);
  }
}

}  // namespace kernelgen::op
