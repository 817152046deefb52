// Turns the tensors of a kernel_op into those of the C++ API.
#pragma once

#include "csrc/fp4/fp4.h"
#include "kernelgen/op.h"

namespace flash::fp4 {

// `tensor` has one or two dimensions.
inline Tensor from_op(const kernelgen::Tensor& tensor, int64_t first_stride) {
  const int device = tensor.device().device_type == kDLCUDA ? tensor.device().device_id : kHost;
  return {tensor.data(),
          tensor.dtype_name(),
          device,
          tensor.rank(),
          {tensor.size(0), tensor.size(1)},
          {first_stride, 1}};
}

inline Tensor from_op(const kernelgen::Tensor& tensor) { return from_op(tensor, tensor.stride(0)); }

// An op returns an empty `amax` where there is none.
inline Fp4Matrix from_op(const kernelgen::Tensor& values, const kernelgen::Tensor& scales,
                         const kernelgen::Tensor& amax, std::string_view format,
                         std::string_view scale_rule) {
  return {from_op(values), from_op(scales),
          amax.numel() ? std::optional(from_op(amax)) : std::nullopt, format, scale_rule};
}

}  // namespace flash::fp4
