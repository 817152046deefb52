#pragma once

#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAStream.h>

#include <map>

namespace at::cuda {
inline namespace kernelgen_aten {

// Cached, since every launch asks and the query is slow.
inline cudaDeviceProp* getDeviceProperties(DeviceIndex device) {
  thread_local std::map<int, cudaDeviceProp> known;
  if (!known.count(device)) {
    cudaDeviceProp properties;
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device));
    known[device] = properties;
  }
  return &known[device];
}

inline cudaDeviceProp* getCurrentDeviceProperties() {
  return getDeviceProperties(current_device());
}

}  // namespace kernelgen_aten
}  // namespace at::cuda
