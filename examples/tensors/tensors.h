// Checks of the tensors that the examples' Python bindings take.
#pragma once

#include <cuda_runtime_api.h>
#include <tvm/ffi/tvm_ffi.h>

#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include "kernelgen/binding.h"

namespace tensors {

// In an expected shape, any positive size.
inline constexpr int64_t kAny = -1;

template <typename Items>
std::string joined(const Items& items) {
  std::ostringstream text;
  for (const auto& item : items) text << (text.tellp() > 0 ? ", " : "") << item;
  return text.str();
}

inline void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) TVM_FFI_THROW(RuntimeError) << cudaGetErrorString(error);
}

// Returns the name of the tensor's dtype, which must be one of `valid`.
inline std::string dtype_among(const char* name, tvm::ffi::TensorView tensor,
                               const std::vector<std::string>& valid) {
  const std::string dtype = tvm::ffi::DLDataTypeToString(tensor.dtype());
  if (std::find(valid.begin(), valid.end(), dtype) == valid.end()) {
    TVM_FFI_THROW(TypeError) << name << " is " << dtype
                             << "; the valid choices are: " << joined(valid);
  }
  return dtype;
}

inline void check_groups(int64_t heads, int64_t kv_heads) {
  if (heads % kv_heads != 0) {
    TVM_FFI_THROW(ValueError) << "q has " << heads << " heads; expected a multiple of the "
                              << kv_heads << " of the keys";
  }
}

// A call on the GPU of `q`.
class OnDevice : public kernelgen::Call {
 public:
  explicit OnDevice(tvm::ffi::TensorView q) : Call(q), id_(q.device().device_id) {
    if (q.device().device_type != kDLCUDA) {
      TVM_FFI_THROW(ValueError) << "q is not on a CUDA device";
    }
  }

  // Throws unless the tensor is on this GPU, contiguous and aligned, with this dtype and shape.
  void check(const char* name, tvm::ffi::TensorView tensor, const std::string& dtype,
             const std::vector<int64_t>& shape) const {
    if (tensor.device().device_type != kDLCUDA || tensor.device().device_id != id_) {
      TVM_FFI_THROW(ValueError) << name << " is not on q's device, cuda:" << id_;
    }
    dtype_among(name, tensor, {dtype});
    const auto sizes = tensor.shape();
    const auto fits = [](int64_t want, int64_t size) {
      return want == kAny ? size > 0 : size == want;
    };
    if (!std::equal(shape.begin(), shape.end(), sizes.begin(), sizes.end(), fits)) {
      std::vector<std::string> words;
      for (int64_t size : shape) words.push_back(size == kAny ? "1 or more" : std::to_string(size));
      TVM_FFI_THROW(ValueError) << name << " has the shape (" << joined(sizes) << "); expected ("
                                << joined(words) << ")";
    }
    if (!tensor.IsContiguous() || reinterpret_cast<uintptr_t>(tensor.data_ptr()) % 16 != 0) {
      TVM_FFI_THROW(ValueError) << name << " must be contiguous and aligned to 16 bytes";
    }
  }

 private:
  int id_;
};

}  // namespace tensors
