#pragma once

#include <c10/cuda/CUDAException.h>

#include <cstdint>

namespace c10 {
using DeviceIndex = int8_t;
}

namespace c10::cuda {
inline namespace kernelgen_c10_cuda {

inline DeviceIndex current_device() {
  int device;
  C10_CUDA_CHECK(cudaGetDevice(&device));
  return static_cast<DeviceIndex>(device);
}

inline void set_device(DeviceIndex device) {
  if (device != current_device()) C10_CUDA_CHECK(cudaSetDevice(device));
}

}  // namespace kernelgen_c10_cuda
}  // namespace c10::cuda
