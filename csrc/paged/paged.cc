// Chooses the families of kernels for each call, and a point of each.
#include "csrc/paged/paged.h"

#include "csrc/attention/forced_backend.h"
#include "csrc/attention/sm90/launch.h"
#include "csrc/common/device.h"
#include "csrc/paged/append.dispatch.h"
#include "csrc/paged/hopper_prefill.dispatch.h"
#include "csrc/paged/host.dispatch.h"
#include "csrc/paged/portable_prefill.dispatch.h"
#include "csrc/paged/sm80/launch.h"
#include "csrc/paged/validate.h"
#include "csrc/tuning/decode.dispatch.h"
#include "csrc/tuning/prefill.dispatch.h"

namespace flash {

void attention_forward(const Attention& attention, const KvCache& cache, const Pages& pages,
                       Workspace& workspace, cudaStream_t stream) {
  const PagedParams p = validate(attention, cache, pages);
  const std::string_view dtype = dtype_axis(attention.q), kv_dtype = dtype_axis(attention.k);
  if (attention.q.device == kHost) return paged::host::get({dtype, p.head_dim, kv_dtype})(p);

  const std::string_view backend = forced_backend();
  const DeviceScope device(attention.q.device);
  const LaunchContext context = device.launch_context(stream, workspace);
  if (p.new_rows > 0) {
    const auto kernel = paged::append::get({dtype, kv_dtype});
    check_cuda(portable::launch_append(kernel, p, context), "launching the paged append");
  }
  if (p.most_decode_queries > 0) {
    const auto kernel = tuned::decode::get({dtype, p.head_dim, kv_dtype, p.max_keys});
    check_cuda(portable::launch_decode(kernel, p, context), "launching paged decode");
  }
  if (p.max_queries > p.most_decode_queries) {
    const tuned::prefill::Key key{dtype, p.head_dim, kv_dtype, p.max_keys};
    const auto on_hopper = [&](const paged::hopper_prefill::Kernel& kernel) {
      return hopper::launch_forward<hopper::PageSource>(kernel, p, context);
    };
    const auto anywhere = [&](const paged::portable_prefill::Kernel& kernel) {
      return portable::launch_forward(kernel, p, context);
    };
    check_cuda(backend.empty()
                   ? tuned::prefill::call(key, on_hopper, anywhere).result
                   : tuned::prefill::call_backend(backend, key, on_hopper, anywhere).result,
               "launching paged prefill");
  }
}

}  // namespace flash
