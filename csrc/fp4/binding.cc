// The module flash_kernels._fp4. Python allocates the results and passes them in.
#include "csrc/common/binding.h"

#include <tvm/ffi/string.h>

#include "csrc/fp4/fp4.h"

namespace flash {
namespace {

using tvm::ffi::String;

Fp4Matrix read_matrix(FfiCall& call, FfiTensor values, FfiTensor scales, OptionalFfiTensor amax,
                      const String& format, const String& scale_rule) {
  return {call.tensor(values),
          call.tensor(scales),
          call.tensor(amax),
          {format.data(), format.size()},
          {scale_rule.data(), scale_rule.size()}};
}

void quantize(FfiTensor x, FfiTensor values, FfiTensor scales, OptionalFfiTensor amax,
              String format, String scale_rule, bool rht, bool transpose) {
  FfiCall call(x);
  call.run([&] {
    quantize_fp4(call.tensor(x), read_matrix(call, values, scales, amax, format, scale_rule), rht,
                 transpose, call.stream());
  });
}

void dequantize(FfiTensor out, FfiTensor values, FfiTensor scales, OptionalFfiTensor amax,
                String format, String scale_rule) {
  FfiCall call(out);
  call.run([&] {
    dequantize_fp4(read_matrix(call, values, scales, amax, format, scale_rule), call.tensor(out),
                   call.stream());
  });
}

}  // namespace
}  // namespace flash

TVM_FFI_DLL_EXPORT_TYPED_FUNC(quantize, flash::quantize);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(dequantize, flash::dequantize);
