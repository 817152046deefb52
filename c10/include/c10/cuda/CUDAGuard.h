#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {
inline namespace kernelgen_c10_cuda {

// Makes a device current for its own lifetime.
class CUDAGuard {
 public:
  explicit CUDAGuard(DeviceIndex device) {
    if (device >= 0) set_device(device);
  }
  ~CUDAGuard() {
    int device;
    if (cudaGetDevice(&device) == cudaSuccess && device != previous_) cudaSetDevice(previous_);
  }
  CUDAGuard(const CUDAGuard&) = delete;
  CUDAGuard& operator=(const CUDAGuard&) = delete;

 private:
  const DeviceIndex previous_ = current_device();
};

// The same for a stream and its device.
class CUDAStreamGuard {
 public:
  explicit CUDAStreamGuard(CUDAStream stream) : device_(stream.device_index()) {
    guarded_streams[stream.device_index()] = stream;
  }
  ~CUDAStreamGuard() { guarded_streams.swap(previous_); }

 private:
  CUDAGuard device_;
  decltype(guarded_streams) previous_ = guarded_streams;
};

}  // namespace kernelgen_c10_cuda
}  // namespace c10::cuda
