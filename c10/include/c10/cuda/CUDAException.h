#pragma once

#include <c10/util/Exception.h>
#include <cuda_runtime_api.h>

namespace c10::cuda {
inline namespace kernelgen_c10_cuda {

inline void check(cudaError_t error, const char* file, int line) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch's check would find it again.
  AT_ERROR("CUDA error at ", file, ":", line, ": ", cudaGetErrorString(error));
}

}  // namespace kernelgen_c10_cuda
}  // namespace c10::cuda

#define C10_CUDA_CHECK(...) ::c10::cuda::check((__VA_ARGS__), __FILE__, __LINE__)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
