// The module _candidates, through which tune_attention.py runs each candidate by its index.
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/string.h>

#include <functional>
#include <vector>

#include "benchmarks/hopper_backward_candidates.dispatch.h"
#include "benchmarks/hopper_forward_candidates.dispatch.h"
#include "benchmarks/portable_forward_candidates.dispatch.h"
#include "benchmarks/split_kv_candidates.dispatch.h"
#include "csrc/attention/sm80/launch.h"
#include "csrc/attention/sm90/launch.h"
#include "csrc/attention/validate.h"
#include "csrc/common/binding.h"
#include "csrc/common/device.h"

namespace flash {
namespace {

using tvm::ffi::String;

struct Candidate {
  const char* backend;
  const char* family;
  int64_t head_dim;
  std::string_view point;
  std::function<cudaError_t(const BackwardParams&, const LaunchContext&)> launch;
};

std::vector<Candidate> list_candidates() {
  std::vector<Candidate> all;
  const auto add = [&](const char* backend, const char* family, const auto& kernels, auto launch) {
    for (const auto& kernel : kernels) {
      all.push_back({backend, family, kernel.key.head_dim, kernel.point,
                     [=](const auto&... arguments) { return launch(kernel, arguments...); }});
    }
  };
  add("hopper", "forward", hopper_forward_candidates::built(),
      hopper::launch_forward<hopper::TileSource, hopper_forward_candidates::Kernel>);
  add("hopper", "backward", hopper_backward_candidates::built(),
      hopper::launch_backward<hopper_backward_candidates::Kernel>);
  add("portable", "forward", portable_forward_candidates::built(),
      portable::launch_forward<portable_forward_candidates::Kernel, Params>);
  add("portable", "split_kv", split_kv_candidates::built(),
      portable::launch_split_kv<split_kv_candidates::Kernel>);
  return all;
}

const std::vector<Candidate>& candidates() {
  static const std::vector<Candidate> all = list_candidates();
  return all;
}

int64_t count() { return candidates().size(); }

tvm::ffi::Tuple<String, String, int64_t, String> describe(int64_t index) {
  const Candidate& each = candidates().at(index);
  return tvm::ffi::Tuple<String, String, int64_t, String>(
      each.backend, each.family, each.head_dim, String(each.point.data(), each.point.size()));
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
    check_cuda(candidates().at(index).launch(params, device.launch_context(call.stream(), call)),
               "launching a candidate");
  });
}

}  // namespace
}  // namespace flash

TVM_FFI_DLL_EXPORT_TYPED_FUNC(count, flash::count);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(describe, flash::describe);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(run, flash::run);
