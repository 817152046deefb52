// Chooses the families of kernels for each call, and a point of each.
#include "csrc/paged/paged.h"

#include "csrc/attention/faults.h"
#include "csrc/attention/forced_backend.h"
#include "csrc/attention/jobs/rotary.h"
#include "csrc/attention/jobs/wide_queries.h"
#include "csrc/common/device.h"
#include "csrc/paged/append.dispatch.h"
#include "csrc/paged/core/fault.h"
#include "csrc/paged/hopper_latent.dispatch.h"
#include "csrc/paged/hopper_prefill.dispatch.h"
#include "csrc/paged/host.dispatch.h"
#include "csrc/paged/portable_latent.dispatch.h"
#include "csrc/paged/portable_prefill.dispatch.h"
#include "csrc/paged/sm80/launch.h"
#include "csrc/paged/sm90/launch.h"
#include "csrc/paged/validate.h"
#include "csrc/tuning/decode.dispatch.h"
#include "csrc/tuning/fp8.dispatch.h"
#include "csrc/tuning/prefill.dispatch.h"

namespace flash {
namespace {

// What chooses a point in every library.
struct Types {
  std::string_view dtype, kv_dtype, backend;
};

cudaError_t launch_latent(const PagedParams& p, const Types& types, const LaunchContext& context) {
  if (types.backend != "portable" && types.dtype == types.kv_dtype) {
    if (const auto kernel = paged::hopper_latent::find({types.dtype, p.head_dim, types.kv_dtype})) {
      const cudaError_t status = hopper::launch_latent_decode(*kernel, p, context);
      if (status != cudaErrorNotSupported) return status;
    }
  }
  const auto kernel = paged::portable_latent::get({types.dtype, p.head_dim, types.kv_dtype});
  return portable::launch_decode(kernel, p, context);
}

cudaError_t launch_decode(const PagedParams& p, const Types& types, const LaunchContext& context) {
  if (p.head_dim > kMaxValueDim) return launch_latent(p, types, context);
  const auto kernel =
      tuned::decode::get({types.dtype, p.widest_dim(), types.kv_dtype, tuned_keys(p)});
  return portable::launch_decode(kernel, p, context);
}

cudaError_t launch_prefill(const PagedParams& given, Types types, const LaunchContext& context) {
  PagedParams p = given;
  // A build may have left out the points for 16-bit caches.
  if (types.kv_dtype != types.dtype && is_worth_widening(p) &&
      tuned::prefill::find({types.dtype, p.widest_dim(), types.dtype, tuned_keys(p)})) {
    WideCache wide;
    const auto kernel = paged::append::get({types.dtype, types.kv_dtype});
    const cudaError_t status = portable::launch_gather(kernel, p, wide, context);
    if (status != cudaSuccess) return status;
    p = reading(wide, p);
    types.kv_dtype = types.dtype;
  }
  const tuned::prefill::Key key{types.dtype, p.widest_dim(), types.kv_dtype, tuned_keys(p)};
  const auto on_hopper = [&](const paged::hopper_prefill::Kernel& kernel) {
    return then_audit(hopper::launch_prefill(kernel, p, context), kernel, given, context);
  };
  const auto anywhere = [&](const paged::portable_prefill::Kernel& kernel) {
    return then_audit(portable::launch_prefill(kernel, p, context), kernel, given, context);
  };
  return types.backend.empty()
             ? tuned::prefill::call(key, on_hopper, anywhere).result
             : tuned::prefill::call_backend(types.backend, key, on_hopper, anywhere).result;
}

// Returns whether it launched. Other kernels serve if it does not.
bool try_fp8_prefill(const PagedParams& p, const Types& types, const LaunchContext& context) {
  if (types.backend == "portable") return false;
  const auto kernel = tuned::fp8::find({p.widest_dim(), tuned_keys(p)});
  const cudaError_t status =
      kernel ? then_audit(hopper::launch_fp8(*kernel, p, context), *kernel, p, context)
             : cudaErrorNotSupported;
  if (status != cudaErrorNotSupported) check_cuda(status, "launching FP8 prefill");
  return status == cudaSuccess;
}

void run(const Attention& attention, const KvCache& cache, PagedParams p, Workspace& workspace,
         cudaStream_t stream) {
  const Types types{dtype_axis(attention.out), dtype_axis(attention.k), forced_backend()};
  const bool fp8 = attention.q.dtype != attention.out.dtype;
  throw_deferred_error();
  Scratch scratch(attention.q, workspace);
  apply_rotary(attention, cache, p, scratch, stream);
  if (attention.q.device == kHost) {
    reject_faults(p);
    if (fp8) widen_queries(attention, p, scratch, stream);
    return paged::host::get({types.dtype, p.widest_dim(), types.kv_dtype})(p);
  }

  const DeviceScope device(attention.q.device);
  const LaunchContext context = device.launch_context(stream, workspace);
  if (p.block_table || may_have_faults(p)) p.reported = fault_report();
  if (p.new_rows > 0) {
    const auto kernel = paged::append::get({types.dtype, types.kv_dtype});
    check_cuda(portable::launch_append(kernel, p, context), "launching the paged append");
  }
  // Both families clear the gaps, so one of them runs even if there are no queries.
  const bool prefills = p.max_queries > p.most_decode_queries;
  const bool decodes = p.most_decode_queries > 0 || !prefills;
  PagedParams wide = p;
  if (decodes) {
    if (fp8) widen_queries(attention, wide, scratch, stream);
    check_cuda(launch_decode(wide, types, context), "launching paged decode");
  }
  if (!prefills || (fp8 && try_fp8_prefill(p, types, context))) return;
  if (fp8 && !decodes) widen_queries(attention, wide, scratch, stream);
  check_cuda(launch_prefill(wide, types, context), "launching paged prefill");
}

}  // namespace

void attention_forward(const Attention& attention, const KvCache& cache, const Pages& pages,
                       Workspace& workspace, cudaStream_t stream) {
  run(attention, cache, validate(attention, cache, pages), workspace, stream);
}

void attention_forward_8_bit(const Attention& attention, const KvCache& cache, Workspace& workspace,
                             cudaStream_t stream) {
  run(attention, cache, validate_8_bit(attention, cache), workspace, stream);
}

}  // namespace flash
