// Chooses a family of kernels for each call, and a point of it.
#include "csrc/attention/attention.h"

#include "csrc/attention/faults.h"
#include "csrc/attention/forced_backend.h"
#include "csrc/attention/hopper_backward.dispatch.h"
#include "csrc/attention/hopper_forward.dispatch.h"
#include "csrc/attention/hopper_latent.dispatch.h"
#include "csrc/attention/host.dispatch.h"
#include "csrc/attention/jobs/rotary.h"
#include "csrc/attention/portable_backward.dispatch.h"
#include "csrc/attention/portable_forward.dispatch.h"
#include "csrc/attention/portable_latent.dispatch.h"
#include "csrc/attention/sm80/launch.h"
#include "csrc/attention/sm90/launch.h"
#include "csrc/attention/validate.h"
#include "csrc/common/device.h"
#include "csrc/tuning/backward.dispatch.h"
#include "csrc/tuning/forward.dispatch.h"
#include "csrc/tuning/split_kv.dispatch.h"

namespace flash {
namespace {

// Only keys of 192 with values of 128 have points of their own. Other pairs take those of the
// wider.
int tuned_value_dim(const Params& p) {
  const int width = p.widest_dim();
  return width > 128 && width <= 192 && p.value_dim <= 128 ? 128 : width;
}

cudaError_t launch_latent(const Params& p, std::string_view dtype, std::string_view backend,
                          const LaunchContext& context) {
  if (backend != "portable") {
    if (const auto kernel = hopper_latent::find({dtype, p.head_dim})) {
      const cudaError_t status = hopper::launch_latent(*kernel, p, context);
      if (status != cudaErrorNotSupported) return status;
    }
  }
  return portable::launch_split_kv(portable_latent::get({dtype, p.head_dim}), p, context);
}

cudaError_t launch_forward(const Params& p, bool cached, std::string_view dtype,
                           const LaunchContext& context) {
  const std::string_view backend = forced_backend();
  if (p.head_dim > kMaxValueDim) return launch_latent(p, dtype, backend, context);
  // Only the split-KV family appends and splits. It has no dropout.
  if (p.new_rows > 0 || p.splits > 1 ||
      (backend != "hopper" && !p.dropout.seeds &&
       prefers_split_kv(p, cached, context.multiprocessors))) {
    const auto kernel =
        tuned::split_kv::get({p.window_right == 0, dtype, p.widest_dim(), tuned_keys(p)});
    return portable::launch_split_kv(kernel, p, context);
  }
  const tuned::forward::Key key{p.window_right == 0, dtype, p.widest_dim(), tuned_value_dim(p),
                                tuned_keys(p)};
  const auto on_hopper = [&](const hopper_forward::Kernel& kernel) {
    return then_audit(hopper::launch_forward(kernel, p, context), kernel, p, context);
  };
  const auto anywhere = [&](const portable_forward::Kernel& kernel) {
    return then_audit(portable::launch_forward(kernel, p, context), kernel, p, context);
  };
  return backend.empty() ? tuned::forward::call(key, on_hopper, anywhere).result
                         : tuned::forward::call_backend(backend, key, on_hopper, anywhere).result;
}

cudaError_t launch_backward(const BackwardParams& p, std::string_view dtype,
                            const LaunchContext& context) {
  const std::string_view backend = forced_backend();
  const tuned::backward::Key key{dtype, p.widest_dim(), tuned_value_dim(p), p.max_keys};
  const auto on_hopper = [&](const hopper_backward::Kernel& kernel) {
    return hopper::launch_backward(kernel, p, context);
  };
  const auto anywhere = [&](const portable_backward::Kernel& kernel) {
    return portable::launch_backward(kernel, p, context);
  };
  return backend.empty() ? tuned::backward::call(key, on_hopper, anywhere).result
                         : tuned::backward::call_backend(backend, key, on_hopper, anywhere).result;
}

void run_forward(Params p, bool cached, const Tensor& q, Workspace& workspace,
                 cudaStream_t stream) {
  throw_deferred_error();
  if (q.device == kHost) {
    reject_faults(p);
    return host::get({dtype_axis(q), p.widest_dim()})(p, nullptr);
  }

  const DeviceScope device(q.device);
  if (may_have_faults(p)) p.reported = fault_report();
  check_cuda(launch_forward(p, cached, dtype_axis(q), device.launch_context(stream, workspace)),
             "launching the attention forward pass");
}

}  // namespace

void attention_forward(const Attention& attention, Workspace& workspace, cudaStream_t stream) {
  refuse_mask_and_bias(attention, "attention_forward");
  run_forward(validate(attention), false, attention.q, workspace, stream);
}

void attention_forward(const Attention& attention, const KvCache& cache, Workspace& workspace,
                       cudaStream_t stream) {
  refuse_mask_and_bias(attention, "attention_forward");
  Params p = validate(attention, cache);
  Scratch scratch(attention.q, workspace);
  apply_rotary(attention, cache, p, scratch, stream);
  run_forward(p, true, attention.q, workspace, stream);
}

void attention_backward(const Attention& attention, const Gradients& gradients,
                        Workspace& workspace, cudaStream_t stream) {
  refuse_mask_and_bias(attention, "attention_backward");
  BackwardParams p = validate(attention, gradients);
  const Tensor& q = attention.q;
  throw_deferred_error();
  if (q.device == kHost) {
    reject_faults(p);
    return host::get({dtype_axis(q), p.widest_dim()})(p, &p);
  }

  const DeviceScope device(q.device);
  if (may_have_faults(p)) p.reported = fault_report();
  check_cuda(launch_backward(p, dtype_axis(q), device.launch_context(stream, workspace)),
             "launching the attention backward pass");
}

}  // namespace flash
