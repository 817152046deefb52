#pragma once

#include <stdint.h>

#include "csrc/common/launch_context.h"

namespace flash {

// Puts kernels on a stream, one after another, until one fails to launch.
class Launcher {
 public:
  explicit Launcher(cudaStream_t stream) : stream_(stream) {}

  // An empty grid launches nothing.
  template <typename... Arguments>
  void launch(void (*kernel)(Arguments...), int64_t blocks, int threads, int shared_bytes,
              const Arguments&... arguments) {
    constexpr int kDefaultSharedBytes = 48 * 1024;
    if (status_ != cudaSuccess || blocks == 0) return;
    const void* function = reinterpret_cast<const void*>(kernel);
    if (blocks > INT32_MAX) {
      status_ = cudaErrorInvalidConfiguration;
    } else if (shared_bytes > kDefaultSharedBytes) {
      status_ =
          cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    }
    if (status_ != cudaSuccess) return;
    void* pointers[] = {const_cast<Arguments*>(&arguments)...};
    status_ = cudaLaunchKernel(function, dim3(static_cast<unsigned>(blocks)), dim3(threads),
                               pointers, shared_bytes, stream_);
  }

  void clear(void* memory, size_t bytes) {
    if (status_ == cudaSuccess) status_ = cudaMemsetAsync(memory, 0, bytes, stream_);
  }

  void fail(cudaError_t status) { status_ = status; }

  cudaError_t status() const { return status_; }

 private:
  cudaStream_t stream_;
  cudaError_t status_ = cudaSuccess;
};

}  // namespace flash
