// How device-only points are launched. Only the names outside `internal` are public.
#pragma once

#include <cuda_runtime_api.h>

#include "kernelgen/dispatch.h"

namespace kernelgen {

// What `<<<grid, block, shared_bytes, stream>>>` would say.
struct Launch {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  dim3 cluster = {0, 0, 0};  // In blocks. Zeros leave it to the kernel's own __cluster_dims__.
};

namespace internal {

// Loads the kernel's code if no call has yet.
cudaError_t launch(DeviceKernel& kernel, const Launch& launch, void** arguments);

template <typename Function>
class DeviceFunction;

template <typename... Parameters>
class DeviceFunction<void(Parameters...)> {
 public:
  explicit DeviceFunction(const Found& found)
      : kernel_(reinterpret_cast<DeviceKernel*>(found.entry())) {}

  cudaError_t operator()(const Launch& launch, const Parameters&... arguments) const {
    void* pointers[] = {const_cast<void*>(static_cast<const void*>(&arguments))..., nullptr};
    return internal::launch(*kernel_, launch, pointers);
  }

 private:
  DeviceKernel* kernel_;
};

// The base of a device-only library's `Kernel`, which gives it the signature's parameters.
template <typename Function>
struct Launchable;

template <typename... Parameters>
struct Launchable<void(Parameters...)> {
  DeviceFunction<void(Parameters...)> function;

  cudaError_t launch(const Launch& launch, const Parameters&... arguments) const {
    return function(launch, arguments...);
  }
};

}  // namespace internal
}  // namespace kernelgen
