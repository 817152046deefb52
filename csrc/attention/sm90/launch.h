// Plans and launches the points of the Hopper back end. A launch returns cudaErrorNotSupported,
// having started nothing, if TMA cannot read a tensor.
#pragma once

#include "csrc/attention/core/backward_launch.h"
#include "csrc/attention/sm90/arguments.h"

namespace flash::hopper {

// One block fills a multiprocessor. It has a warpgroup that copies, and `computing` others.
template <typename Kernel>
Geometry geometry(const Kernel& kernel, int queries, int computing) {
  return Geometry(kernel.params.head_dim, queries, kernel.params.keys, 128 * (1 + computing),
                  kernel.shared_bytes, 1);
}

inline bool map_rows(TileSource& source, const View& view, const Params& p, int batch, int rows,
                     int heads, int tile_rows) {
  source.rows = rows;
  source.packed = p.cu_seqlens_q != nullptr;
  return encode_tensor_map(source.map, view.data, p.head_dim, {rows, view.row_stride},
                           {heads, view.head_stride},
                           {source.packed ? 1 : batch, view.batch_stride}, tile_rows);
}

// Both return false if TMA cannot read the tensor. Other sources of keys overload the second.
inline bool map_like_q(TileSource& source, const View& view, const Params& p, int tile_rows) {
  return map_rows(source, view, p, p.batch, p.q_rows, p.heads, tile_rows);
}

inline bool map_like_k(TileSource& source, const View& view, const Params& p, int tile_rows) {
  return map_rows(source, view, p, p.cache_batch, p.k_rows, p.kv_heads, tile_rows);
}

inline Tickets deal_tickets(const TileSchedule& schedule, const Params& p,
                            const LaunchContext& context, Launcher& launcher) {
  const int64_t count = schedule.blocks();
  if (count > INT32_MAX) launcher.fail(cudaErrorInvalidConfiguration);
  const int blocks = lesser<int64_t>(count, context.multiprocessors);
  Tickets tickets{schedule, static_cast<uint32_t>(count), blocks, nullptr};
  if (has_uneven_tiles(p) && count > blocks) {
    tickets.counter = static_cast<uint32_t*>(context.workspace->allocate(sizeof(uint32_t)));
    launcher.clear(tickets.counter, sizeof(uint32_t));
  }
  return tickets;
}

template <typename KvSource = TileSource, typename Kernel>
cudaError_t launch_forward(const Kernel& kernel, const typename KvSource::Problem& p,
                           const LaunchContext& context) {
  const Geometry block = geometry(kernel, 64 * kernel.params.warpgroups, kernel.params.warpgroups);
  ForwardSources<KvSource> sources;
  if (!map_like_q(sources.q, p.q, p, block.queries) || !map_like_k(sources.k, p.k, p, block.keys) ||
      !map_like_k(sources.v, p.v, p, block.keys)) {
    return cudaErrorNotSupported;
  }
  Launcher launcher(context.stream);
  const Tickets tickets = deal_tickets(schedule_queries(p, block.queries), p, context, launcher);
  launcher.launch(kernel, tickets.blocks, block.threads, block.shared_bytes, sources, p, tickets);
  return launcher.status();
}

template <typename Kernel>
cudaError_t launch_backward(const Kernel& kernel, const BackwardParams& p,
                            const LaunchContext& context) {
  const Geometry block = geometry(kernel, kernel.params.queries, 2);
  BackwardSources sources;
  if (!map_like_q(sources.q, p.q, p, block.queries) ||
      !map_like_q(sources.dout, p.dout, p, block.queries) ||
      !map_like_k(sources.k, p.k, p, block.keys) || !map_like_k(sources.v, p.v, p, block.keys)) {
    return cudaErrorNotSupported;
  }
  const BackwardPlan plan = plan_backward(p, block, context);
  Launcher launcher(context.stream);
  const Tickets tickets = deal_tickets(plan.schedule, p, context, launcher);
  const auto launch_loop = [&](const auto& loop) {
    launcher.launch(loop, tickets.blocks, block.threads, block.shared_bytes, sources, p, plan,
                    tickets);
  };
  launch_prepare(launcher, kernel, p, plan);
  p.logits.plain ? launch_loop(kernel) : launch_loop(kernel.siblings.any_logits);
  launch_round_gradients(launcher, kernel, p, plan);
  return launcher.status();
}

}  // namespace flash::hopper
