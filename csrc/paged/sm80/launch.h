// Launches the points of the portable back end over a paged cache.
#pragma once

#include "csrc/attention/sm80/launch.h"
#include "csrc/paged/core/decode_launch.h"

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

}  // namespace flash::portable
