#pragma once

#include <stdint.h>

#include "kernelgen/launch.h"

namespace flash {

// Puts device-only kernels on a stream, one after another, until one fails to launch.
class Launcher {
 public:
  explicit Launcher(cudaStream_t stream) : stream_(stream) {}

  // An empty grid launches nothing.
  template <typename Kernel, typename... Arguments>
  void launch(const Kernel& kernel, int64_t blocks, int threads, int shared_bytes,
              const Arguments&... arguments) {
    if (admits(blocks)) status_ = kernel.launch(plan(blocks, threads, shared_bytes), arguments...);
  }

  // The same, for a kernel that may start early because it waits for the one before it.
  template <typename Kernel, typename... Arguments>
  void launch_overlapping(const Kernel& kernel, int64_t blocks, int threads, int shared_bytes,
                          const Arguments&... arguments) {
    kernelgen::Launch early = plan(blocks, threads, shared_bytes);
    early.overlap = true;
    if (admits(blocks)) status_ = kernel.launch(early, arguments...);
  }

  void clear(void* memory, size_t bytes) {
    if (status_ == cudaSuccess) status_ = cudaMemsetAsync(memory, 0, bytes, stream_);
  }

  void fail(cudaError_t status) { status_ = status; }

  cudaError_t status() const { return status_; }

 private:
  bool admits(int64_t blocks) {
    if (status_ == cudaSuccess && blocks > INT32_MAX) status_ = cudaErrorInvalidConfiguration;
    return status_ == cudaSuccess && blocks > 0;
  }

  kernelgen::Launch plan(unsigned blocks, unsigned threads, size_t shared_bytes) const {
    return {blocks, threads, shared_bytes, stream_};
  }

  cudaStream_t stream_;
  cudaError_t status_ = cudaSuccess;
};

}  // namespace flash
