// The stream, the device and temporary memory, for a binding written by hand. See docs/ops.md.
#pragma once

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/error.h>
#include <tvm/ffi/function.h>

#include "kernelgen/cuda_device.h"

namespace kernelgen {

// One call from Python. While it lives, the device of its tensor is the current one.
class Call {
 public:
  explicit Call(const tvm::ffi::TensorView& tensor) : scope_(tensor.device(), &internal::kCuda) {}

  // The current stream of the framework that owns the tensor, or null for a tensor on the host.
  cudaStream_t stream() const { return static_cast<cudaStream_t>(scope_.stream()); }

  // Memory on the tensor's device, aligned to 256 bytes. It stays valid until the work that the
  // call puts on its stream has run.
  void* allocate(size_t bytes) { return scope_.allocate(bytes); }

  // Returns what `body` does. In Python, its kernelgen::MissingKernel is the module's
  // MissingKernel, its std::invalid_argument a ValueError, and its other exceptions RuntimeError.
  template <typename Body>
  decltype(auto) run(Body body) {
    try {
      return body();
    } catch (const tvm::ffi::Error&) {
      throw;
    } catch (const std::exception& error) {
      throw tvm::ffi::Error(internal::python_kind(error), error.what(), "");
    }
  }

 private:
  internal::CallScope scope_;
};

}  // namespace kernelgen
