// What every binding needs to pass from apache-tvm-ffi to the C++ API.
#pragma once

#include <cuda_runtime_api.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/optional.h>

#include <forward_list>
#include <optional>
#include <string>

#include "csrc/common/check.h"
#include "csrc/common/tensor.h"
#include "csrc/common/workspace.h"
#include "kernelgen/binding.h"

namespace flash {

using FfiTensor = tvm::ffi::TensorView;
using OptionalFfiTensor = tvm::ffi::Optional<tvm::ffi::TensorView>;

// One call from Python, as the C++ API's source of tensors and of temporary memory.
class FfiCall final : public kernelgen::Call, public Workspace {
 public:
  using Call::Call;

  void* allocate(size_t bytes) override { return Call::allocate(bytes); }

  Tensor tensor(const FfiTensor& from) {
    Tensor to;
    to.data = static_cast<char*>(from.data_ptr()) + from.byte_offset();
    to.dtype = dtype_name(from.dtype());
    to.device = device_index(from.device());
    to.rank = from.ndim();
    for (int i = 0; i < to.rank && i < Tensor::kMaxRank; ++i) {
      to.shape[i] = from.size(i);
      to.strides[i] = from.stride(i);
    }
    return to;
  }

  std::optional<Tensor> tensor(const OptionalFfiTensor& from) {
    return from.has_value() ? std::optional(tensor(from.value())) : std::nullopt;
  }

 private:
  static int device_index(DLDevice device) {
    if (device.device_type == kDLCUDA) return device.device_id;
    if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return kHost;
    reject("a tensor is on DLPack device type ", device.device_type, "; expected cpu or cuda");
  }

  std::string_view dtype_name(DLDataType dtype) {
    if (dtype == DLDataType{kDLFloat, 16, 1}) return "float16";
    if (dtype == DLDataType{kDLBfloat, 16, 1}) return "bfloat16";
    if (dtype == DLDataType{kDLFloat, 32, 1}) return "float32";
    if (dtype == DLDataType{kDLInt, 32, 1}) return "int32";
    if (dtype == DLDataType{kDLUInt, 8, 1}) return "uint8";
    if (dtype == DLDataType{kDLFloat8_e4m3fn, 8, 1}) return "float8_e4m3fn";
    if (dtype == DLDataType{kDLFloat8_e5m2, 8, 1}) return "float8_e5m2";
    return other_dtypes_.emplace_front(tvm::ffi::DLDataTypeToString(dtype));
  }

  std::forward_list<std::string> other_dtypes_;
};

}  // namespace flash
