#include <tvm/ffi/tvm_ffi.h>

#include <climits>

#include "gemm/tuned.dispatch.h"
#include "tensors/tensors.h"

using tvm::ffi::Optional;
using tvm::ffi::TensorView;

void multiply(TensorView a, TensorView b, Optional<TensorView> a_scale,
              Optional<TensorView> b_scale, TensorView out, TensorView workspace) {
  const tensors::OnDevice device(a, "a");
  const bool fp8 = a_scale.has_value() && b_scale.has_value();
  const char* dtype = fp8 ? "float8_e4m3fn" : "bfloat16";
  device.check("a", a, dtype, {tensors::kAny, tensors::kAny});
  const int64_t m = a.size(0), k = a.size(1);
  device.check("b", b, dtype, {tensors::kAny, k});
  const int64_t n = b.size(0);
  if (n % 8 || k % (fp8 ? 16 : 8) || std::max({m, n, k}) > INT_MAX) {
    TVM_FFI_THROW(ValueError) << "m, n and k are " << m << ", " << n << " and " << k
                              << "; expected sizes under 2**31, with n a multiple of 8 and k of "
                              << (fp8 ? 16 : 8);
  }
  const auto scale = [&](const char* name, const Optional<TensorView>& tensor, int64_t rows) {
    if (fp8) device.check(name, tensor.value(), "float32", {rows});
    return fp8 ? static_cast<const float*>(tensor.value().data_ptr()) : nullptr;
  };
  device.check("out", out, "bfloat16", {m, n});
  device.check("workspace", workspace, "uint8", {tensors::kAny});
  const gemm::Arguments arguments{a.data_ptr(),
                                  b.data_ptr(),
                                  out.data_ptr(),
                                  scale("a_scale", a_scale, m),
                                  scale("b_scale", b_scale, n),
                                  int(m),
                                  int(n),
                                  int(k),
                                  workspace.data_ptr(),
                                  size_t(workspace.size(0)),
                                  device.stream()};
  tensors::check_cuda(gemm::tuned::call({fp8 ? "fp8_e4m3" : "bf16", m, n, k}, arguments).result);
}

size_t workspace_bytes() { return gemm::kWorkspaceBytes; }

TVM_FFI_DLL_EXPORT_TYPED_FUNC(multiply, multiply);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(workspace_bytes, workspace_bytes);
