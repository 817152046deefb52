#include <tvm/ffi/tvm_ffi.h>

#include "lib/size.dispatch.h"

static void measure(tvm::ffi::TensorView out, std::string dtype, int64_t width) {
  *static_cast<int*>(out.data_ptr()) = acme::size::get({dtype, false, width})(ROWS).bytes;
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(measure, measure);
