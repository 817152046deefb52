// Launches the points of the portable back end over a paged cache.
#pragma once

#include "csrc/attention/sm80/launch.h"
#include "csrc/paged/core/decode_launch.h"
#include "csrc/paged/core/wide_cache.h"

namespace flash::portable {

template <typename Kernel>
cudaError_t launch_decode(const Kernel& kernel, const PagedParams& p,
                          const LaunchContext& context) {
  return launch_shares(kernel, forward_geometry(kernel), p, context);
}

template <typename Kernel>
cudaError_t launch_prefill(const Kernel& kernel, const PagedParams& p,
                           const LaunchContext& context) {
  return launch_tiles(kernel, forward_geometry(kernel), p, context);
}

template <typename Kernel>
cudaError_t launch_append(const Kernel& kernel, const PagedParams& p,
                          const LaunchContext& context) {
  Launcher launcher(context.stream);
  launcher.launch(kernel, append_blocks(p), kAppendThreads, 0, p);
  return launcher.status();
}

// Allocates a WideCache and fills it. `kernel` is a point of the library `append`.
template <typename Kernel>
cudaError_t launch_gather(const Kernel& kernel, const PagedParams& p, WideCache& wide,
                          const LaunchContext& context) {
  const auto allocate = [&](int columns) {
    const int64_t row = int64_t{p.kv_heads} * columns, entry = row * p.max_keys;
    return View{context.workspace->allocate(p.batch * entry * sizeof(uint16_t)), entry, row,
                columns};
  };
  wide = {allocate(p.head_dim), allocate(p.value_dim),
          static_cast<int32_t*>(context.workspace->allocate(p.batch * sizeof(int32_t)))};
  Launcher launcher(context.stream);
  launcher.launch(kernel.siblings.gather, int64_t{2} * p.batch * ceil_div(p.max_keys, kGatherRows),
                  kGatherThreads, 0, p, wide);
  return launcher.status();
}

}  // namespace flash::portable
