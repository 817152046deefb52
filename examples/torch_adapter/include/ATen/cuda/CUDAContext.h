#pragma once

#include <c10/cuda/CUDAException.h>

#include <map>

namespace at::cuda {

// Cached, since every launch asks and the query is slow.
inline const cudaDeviceProp* getCurrentDeviceProperties() {
  thread_local std::map<int, cudaDeviceProp> known;
  int device;
  C10_CUDA_CHECK(cudaGetDevice(&device));
  if (!known.count(device)) {
    cudaDeviceProp properties;
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device));
    known[device] = properties;
  }
  return &known[device];
}

}  // namespace at::cuda
