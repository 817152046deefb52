#include <tvm/ffi/tvm_ffi.h>

#include "quickstart/power.dispatch.h"

void power_in_place(tvm::ffi::TensorView x, int64_t exponent) {
  if (!x.IsContiguous()) TVM_FFI_THROW(ValueError) << "x must be contiguous";
  const std::string dtype = tvm::ffi::DLDataTypeToString(x.dtype());
  const power::Kernel kernel = power::get({dtype, exponent});
  const cudaError_t error = kernel(x.data_ptr(), x.numel(), x.device().device_type == kDLCUDA);
  if (error) TVM_FFI_THROW(RuntimeError) << cudaGetErrorString(error);
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(power_, power_in_place);
