// What a call from Python asks of the CUDA runtime. Nothing here is public: see binding.h.
#pragma once

#include <cuda_runtime_api.h>

#include "kernelgen/call.h"

namespace kernelgen::internal {

inline void check_cuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next call would report it again.
  throw std::runtime_error(std::string(action) + " failed: " + cudaGetErrorString(status));
}

inline constexpr DeviceApi kCuda = {
    [](int device) {
      int previous = 0;
      check_cuda(cudaGetDevice(&previous), "finding the current CUDA device");
      if (previous != device) check_cuda(cudaSetDevice(device), "selecting the tensors' device");
      return previous;
    },
    [](int previous) { cudaSetDevice(previous); },
    [](size_t bytes, void* stream) {
      void* memory = nullptr;
      check_cuda(cudaMallocAsync(&memory, bytes, static_cast<cudaStream_t>(stream)),
                 "allocating a workspace");
      return memory;
    },
    [](void* memory, void* stream) { cudaFreeAsync(memory, static_cast<cudaStream_t>(stream)); },
    [](void* memory, size_t bytes, void* stream) {
      check_cuda(cudaMemsetAsync(memory, 0, bytes, static_cast<cudaStream_t>(stream)),
                 "zeroing memory");
    },
};

}  // namespace kernelgen::internal
