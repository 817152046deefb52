#pragma once

#include "csrc/attention/core/fault.h"
#include "csrc/common/launch_context.h"
#include "csrc/common/launcher.h"

namespace flash {

// The kernels for few queries audit each sequence that has a tile, which saves decoding a launch.
inline bool every_sequence_has_a_tile(const Params& p) {
  return p.max_queries > 0 && !query_sequences(p).may_leave_gaps();
}

// Ends a pass of the point `kernel` with its audit, unless the pass's `status` is a failure.
template <typename Kernel, typename Problem>
cudaError_t then_audit(cudaError_t status, const Kernel& kernel, const Problem& p,
                       const LaunchContext& context) {
  constexpr int kEnoughWarps = 2048;
  if (status != cudaSuccess || !p.reported || p.batch == 0) return status;
  const int parts = clamp(kEnoughWarps / p.batch, 1, 32);
  const int blocks = ceil_div(lesser(p.batch * parts, kEnoughWarps), kAuditThreads / 32);
  Launcher launcher(context.stream);
  launcher.launch_overlapping(kernel.siblings.audit, blocks, kAuditThreads, 0, p, parts);
  return launcher.status();
}

}  // namespace flash
