#pragma once

#include <c10/cuda/CUDAFunctions.h>

#include <map>

// apache-tvm-ffi knows the stream of the framework that called an op. A C++ program lacks it.
extern "C" __attribute__((weak)) void* TVMFFIEnvGetStream(int32_t device_type, int32_t device_id);

namespace c10::cuda {
inline namespace kernelgen_c10_cuda {

class CUDAStream {
 public:
  CUDAStream(cudaStream_t stream, DeviceIndex device)
      : stream_(stream), device_(device < 0 ? current_device() : device) {}

  cudaStream_t stream() const { return stream_; }
  operator cudaStream_t() const { return stream_; }
  DeviceIndex device_index() const { return device_; }
  void synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(stream_)); }

 private:
  cudaStream_t stream_;
  DeviceIndex device_;
};

// The streams that guards have made current on this thread, by device.
inline thread_local std::map<DeviceIndex, cudaStream_t> guarded_streams;

inline CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex device) {
  return {stream, device};
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) { return {nullptr, device}; }

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  constexpr int kCuda = 2;  // As DLPack numbers it.
  if (device < 0) device = current_device();
  if (guarded_streams.count(device)) return {guarded_streams[device], device};
  void* const stream = TVMFFIEnvGetStream ? TVMFFIEnvGetStream(kCuda, device) : nullptr;
  return {static_cast<cudaStream_t>(stream), device};
}

}  // namespace kernelgen_c10_cuda
}  // namespace c10::cuda
