// Plans and launches the points of the portable back end.
#pragma once

#include "csrc/attention/core/backward_launch.h"
#include "csrc/attention/core/split_launch.h"
#include "csrc/attention/sm80/geometry.h"

namespace flash::portable {

// Of a point that has the axes of `forward_tiles` in libraries.bzl.
template <typename Kernel>
Geometry forward_geometry(const Kernel& kernel) {
  const auto& axes = kernel.params;
  return Geometry(axes.head_dim, axes.warps / warps_across(axes.head_dim) * axes.warp_rows,
                  axes.keys, 32 * axes.warps, kernel.shared_bytes, axes.blocks);
}

// `loop` is the point itself, or one of its siblings.
template <typename Loop, typename Problem>
cudaError_t launch_tiles(const Loop& loop, const Geometry& block, const Problem& p,
                         const LaunchContext& context) {
  const TileSchedule schedule = schedule_queries(p, block.queries);
  Launcher launcher(context.stream);
  launcher.launch(loop, schedule.blocks() + gap_blocks(query_sequences(p), block.threads),
                  block.threads, block.shared_bytes, p, schedule);
  return launcher.status();
}

template <typename Kernel>
cudaError_t launch_forward(const Kernel& kernel, const Params& p, const LaunchContext& context) {
  const Geometry block = forward_geometry(kernel);
  return is_plain(p) ? launch_tiles(kernel, block, p, context)
                     : launch_tiles(kernel.siblings.general, block, p, context);
}

template <typename Kernel>
cudaError_t launch_split_kv(const Kernel& kernel, const Params& p, const LaunchContext& context) {
  return launch_splits(kernel, forward_geometry(kernel), p, context);
}

// Uses the point's `tiles` on cards that have the shared memory for them, and else `small_tiles`.
template <typename Kernel>
cudaError_t launch_backward(const Kernel& kernel, const BackwardParams& p,
                            const LaunchContext& context) {
  const auto geometry = [&](const auto& tiles) {
    const auto [warps, queries, keys, stages, pass_rows, scores_down, keys_down, queries_down,
                blocks] = tiles;
    return backward_geometry(kernel.params.head_dim, warps, queries, keys, stages, blocks);
  };
  Geometry block = geometry(kernel.params.tiles);
  const bool small = block.shared_bytes > context.shared_bytes || p.dslopes.data;
  if (small && kernel.params.small_tiles) block = geometry(*kernel.params.small_tiles);

  const BackwardPlan plan = plan_backward(p, block, false, p.group, context);
  Launcher launcher(context.stream);
  const auto launch_loop = [&](const auto& loop) {
    launcher.launch(loop, plan.schedule.blocks(), block.threads, block.shared_bytes, p, plan);
  };
  launch_prepare(launcher, kernel, p, plan);
  small ? launch_loop(kernel.siblings.small) : launch_loop(kernel);
  return finish_backward(launcher, kernel, p, plan, context);
}

}  // namespace flash::portable
