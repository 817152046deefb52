// Plans and launches the points of the portable back end.
#pragma once

#include "csrc/attention/core/backward_launch.h"
#include "csrc/attention/core/split_count.h"
#include "csrc/attention/sm80/geometry.h"
#include "csrc/attention/sm80/partials.h"

namespace flash::portable {

// Of a point that has the axes of `forward_tiles` in libraries.bzl.
template <typename Kernel>
Geometry forward_geometry(const Kernel& kernel) {
  const auto& axes = kernel.params;
  return Geometry(axes.head_dim, axes.warps * axes.warp_rows, axes.keys, 32 * axes.warps,
                  kernel.shared_bytes, axes.blocks);
}

template <typename Kernel, typename Problem>
cudaError_t launch_forward(const Kernel& kernel, const Problem& p, const LaunchContext& context) {
  const Geometry block = forward_geometry(kernel);
  const TileSchedule schedule = schedule_queries(p, block.queries);
  Launcher launcher(context.stream);
  launcher.launch(kernel, schedule.blocks(), block.threads, block.shared_bytes, p, schedule);
  return launcher.status();
}

template <typename Kernel>
cudaError_t launch_split_kv(const Kernel& kernel, const Params& p, const LaunchContext& context) {
  const Geometry block = forward_geometry(kernel);
  const int tiles = ceil_div(p.max_queries * p.group, block.queries);
  const int64_t blocks = int64_t{p.batch} * p.kv_heads * tiles;
  const int keys = lesser(p.max_keys, p.window_left + p.max_queries);
  const int slots = context.multiprocessors * block.resident_blocks;
  const int splits = blocks == 0 ? 1 : p.splits > 0 ? p.splits : choose_splits(blocks, slots, keys);
  const int64_t kv_bytes = int64_t{2} * p.max_keys * p.head_dim * sizeof(uint16_t);
  const TileSchedule schedule(p.batch, p.kv_heads, tiles * splits, kv_bytes,
                              p.window_right == 0 && tiles > 1);

  Partials partials{splits, nullptr, nullptr};
  const int64_t merged_rows = splits > 1 ? int64_t{p.batch} * p.max_queries * p.heads : 0;
  if (splits > 1) {
    const int64_t rows = merged_rows * splits;
    partials.outs = static_cast<float*>(
        context.workspace->allocate(rows * (block.head_dim + 1) * sizeof(float)));
    partials.lses = partials.outs + rows * block.head_dim;
  }

  Launcher launcher(context.stream);
  launcher.launch(kernel.siblings.append, int64_t{p.batch} * p.new_rows, kAppendThreads, 0, p);
  launcher.launch(kernel, schedule.blocks(), block.threads, block.shared_bytes, p, schedule,
                  partials);
  launcher.launch(kernel.siblings.merge, merged_rows, block.head_dim, 0, p, partials);
  return launcher.status();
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
  const bool small = block.shared_bytes > context.shared_bytes && kernel.params.small_tiles;
  if (small) block = geometry(*kernel.params.small_tiles);

  const BackwardPlan plan = plan_backward(p, block, context);
  Launcher launcher(context.stream);
  const auto launch_loop = [&](const auto& loop) {
    launcher.launch(loop, plan.schedule.blocks(), block.threads, block.shared_bytes, p, plan);
  };
  launch_prepare(launcher, kernel, p, plan);
  small ? launch_loop(kernel.siblings.small) : launch_loop(kernel);
  launch_round_gradients(launcher, kernel, p, plan);
  return launcher.status();
}

}  // namespace flash::portable
