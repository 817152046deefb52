// The module _candidates, through which tune_attention.py runs each candidate by its index.
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/string.h>

#include "benchmarks/candidates.dispatch.h"
#include "csrc/attention/validate.h"
#include "csrc/common/binding.h"
#include "csrc/common/device.h"

namespace flash {
namespace {

using tvm::ffi::String;

const candidates::Kernel& candidate(int64_t index) {
  static const auto all = candidates::built();
  return all.at(index);
}

int64_t count() { return candidates::built().size(); }

tvm::ffi::Tuple<String, String, int64_t, String> describe(int64_t index) {
  const candidates::Key& key = candidate(index).key;
  const auto text = [](std::string_view view) { return String(view.data(), view.size()); };
  return tvm::ffi::Tuple<String, String, int64_t, String>(text(key.backend), text(key.family),
                                                          key.head_dim, text(key.tiles));
}

// A forward candidate writes out and lse. A backward one reads them, and writes dq, dk and dv.
void run(int64_t index, bool causal, FfiTensor q, FfiTensor k, FfiTensor v, FfiTensor out,
         FfiTensor lse, FfiTensor dout, FfiTensor dq, FfiTensor dk, FfiTensor dv) {
  FfiCall call(q);
  call.run([&] {
    Attention attention{call.tensor(q), call.tensor(k), call.tensor(v), call.tensor(out),
                        call.tensor(lse)};
    attention.causal = causal;
    const Gradients gradients{call.tensor(dout), std::nullopt, call.tensor(dq), call.tensor(dk),
                              call.tensor(dv)};
    const BackwardParams params = validate(attention, gradients);
    const DeviceScope device(attention.q.device);
    check_cuda(candidate(index)(params, device.launch_context(call.stream(), call)),
               "launching a candidate");
  });
}

}  // namespace
}  // namespace flash

TVM_FFI_DLL_EXPORT_TYPED_FUNC(count, flash::count);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(describe, flash::describe);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(run, flash::run);
