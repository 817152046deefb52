#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace torch_adapter {

inline void check(cudaError_t error, const char* file, int line) {
  if (error == cudaSuccess) return;
  throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": " +
                           cudaGetErrorString(error));
}

}  // namespace torch_adapter

#define C10_CUDA_CHECK(...) ::torch_adapter::check((__VA_ARGS__), __FILE__, __LINE__)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
