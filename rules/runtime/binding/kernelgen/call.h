// The part of a call from Python that needs neither CUDA's headers nor apache-tvm-ffi's C++ ones.
// Nothing here is public: see binding.h.
#pragma once

#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <cfenv>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// What a call asks of a GPU. cuda_device.h has the one implementation.
struct DeviceApi {
  bool (*enter)(int device, void*& previous);  // Returns whether `leave` must follow.
  void (*leave)(void* previous);
  void* (*allocate)(size_t bytes, void* stream);
  void (*release)(void* memory, void* stream);
  void (*zero)(void* memory, size_t bytes, void* stream);
};

// An exception that says which of Python's it becomes.
struct PythonError : std::runtime_error {
  PythonError(std::string kind, const std::string& message)
      : std::runtime_error(message), kind(std::move(kind)) {}

  std::string kind;
};

inline const char* python_kind(const std::exception& error) {
  if (const auto* known = dynamic_cast<const PythonError*>(&error)) return known->kind.c_str();
  if (dynamic_cast<const MissingKernel*>(&error)) return "kernelgen.MissingKernel";
  if (dynamic_cast<const std::invalid_argument*>(&error)) return "ValueError";
  return dynamic_cast<const std::bad_alloc*>(&error) ? "MemoryError" : "RuntimeError";
}

// Throws the error that a function of apache-tvm-ffi's C API has left, if it failed.
inline void check_ffi(int status) {
  if (status == 0) return;
  TVMFFIObjectHandle raised = nullptr;
  TVMFFIErrorMoveFromRaised(&raised);
  const TVMFFIErrorCell& cell = *TVMFFIErrorGetCellPtr(raised);
  const PythonError error({cell.kind.data, cell.kind.size}, {cell.message.data, cell.message.size});
  TVMFFIObjectDecRef(raised);
  throw error;
}

// Makes a device current, and owns temporary memory, for its own lifetime.
class CallScope {
 public:
  // `api` may be null if `device` is not a GPU.
  CallScope(DLDevice device, const DeviceApi* api)
      : device_(device), gpu_(device.device_type == kDLCUDA ? api : nullptr) {
    if (!gpu_) {
      // XLA's threads flush subnormal numbers to zero, which would change a kernel's results.
      std::fegetenv(&float_modes_);
      std::fesetenv(FE_DFL_ENV);
      return;
    }
    stream_ = TVMFFIEnvGetStream(kDLCUDA, device.device_id);
    switched_ = gpu_->enter(device.device_id, previous_);
  }

  ~CallScope() {
    for (TVMFFIObjectHandle tensor : borrowed_) TVMFFIObjectDecRef(tensor);
    for (void* memory : owned_) {
      gpu_ ? gpu_->release(memory, stream_) : ::operator delete(memory, kHostAlignment);
    }
    if (!gpu_) std::fesetenv(&float_modes_);
    if (switched_) gpu_->leave(previous_);
  }

  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

  bool on_gpu() const { return gpu_; }
  void* stream() const { return stream_; }

  void* allocate(size_t bytes) {
    if (bytes == 0) return nullptr;
    if (bytes > INT64_MAX) throw std::bad_alloc();
    // Only torch lends its allocator to a call.
    if (gpu_ && TVMFFIEnvGetDLPackManagedTensorAllocator()) {
      int64_t size = bytes;
      DLTensor wanted{nullptr, device_, 1, {kDLUInt, 8, 1}, &size, nullptr, 0};
      check_ffi(TVMFFIEnvTensorAlloc(&wanted, &borrowed_.emplace_back()));
      return TVMFFITensorGetDLTensorPtr(borrowed_.back())->data;
    }
    owned_.reserve(owned_.size() + 1);
    return owned_.emplace_back(gpu_ ? gpu_->allocate(bytes, stream_)
                                    : ::operator new(bytes, kHostAlignment));
  }

  void zero(void* memory, size_t bytes) const {
    if (bytes == 0) return;
    gpu_ ? gpu_->zero(memory, bytes, stream_) : void(std::memset(memory, 0, bytes));
  }

 private:
  static constexpr std::align_val_t kHostAlignment{256};

  DLDevice device_;
  const DeviceApi* gpu_;
  void* stream_ = nullptr;
  void* previous_ = nullptr;
  bool switched_ = false;
  std::fenv_t float_modes_{};
  std::vector<TVMFFIObjectHandle> borrowed_;
  std::vector<void*> owned_;
};

}  // namespace kernelgen::internal
