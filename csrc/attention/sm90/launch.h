// Plans and launches the points of the Hopper back end. A launch returns cudaErrorNotSupported,
// having started nothing, if TMA cannot read a tensor.
#pragma once

#include "csrc/attention/core/backward_launch.h"
#include "csrc/attention/core/split_launch.h"
#include "csrc/attention/sm90/arguments.h"

namespace flash::hopper {

// A block has a warpgroup that copies, and `computing` others.
template <typename Kernel>
Geometry geometry(const Kernel& kernel, int queries, int keys, int computing, int resident = 1) {
  return Geometry(kernel.params.head_dim, queries, keys, 128 * (1 + computing), kernel.shared_bytes,
                  resident);
}

template <typename Kernel>
Geometry latent_geometry(const Kernel& kernel) {
  return geometry(kernel, kLatentRows, kLatentRows, 2);
}

inline bool map_rows(TileSource& source, const View& view, int columns, const Params& p, int batch,
                     int rows, int heads, int tile_rows) {
  source.rows = rows;
  source.packed = p.cu_seqlens_q != nullptr;
  return encode_tensor_map(source.map, view.data, columns, {rows, view.row_stride},
                           {heads, view.head_stride},
                           {source.packed ? 1 : batch, view.batch_stride}, tile_rows);
}

// Both return false if TMA cannot read the tensor. Other sources of keys overload the second.
inline bool map_like_q(TileSource& source, const View& view, int columns, const Params& p,
                       int tile_rows) {
  return map_rows(source, view, columns, p, p.batch, p.q_rows, p.heads, tile_rows);
}

inline bool map_like_k(TileSource& source, const View& view, int columns, const Params& p,
                       int tile_rows) {
  return map_rows(source, view, columns, p, p.cache_batch, p.k_rows, p.kv_heads, tile_rows);
}

// With `uneven`, tiles take different times, so a block draws its next one when it is ready. With
// `waits`, a tile may also wait for those before it. A block that has not started then gets none.
// `give_counters(tickets)` is called if any are drawn.
template <typename Give>
Tickets deal_tickets(const TileSchedule& schedule, const Geometry& block, bool uneven, bool waits,
                     Give give_counters, const LaunchContext& context, Launcher& launcher) {
  const int64_t count = schedule.blocks();
  if (count > INT32_MAX) launcher.fail(cudaErrorInvalidConfiguration);
  const int blocks = lesser<int64_t>(count, context.multiprocessors * block.resident_blocks);
  const bool drawn = waits || (uneven && count > blocks);
  // A ticket that is drawn early may go to a block that is not the next to be idle.
  const int ahead = !drawn ? kMostTasksAhead : schedule.has_short_tiles() ? 2 : 1;
  Tickets tickets{schedule, static_cast<uint32_t>(count), blocks, waits ? 0 : blocks, ahead};
  if (drawn) give_counters(tickets);
  return tickets;
}

// Returns the stream's place among kCountedStreams, or -1. No id is ever used twice. A graph gets
// none, since it may be replayed on any stream.
inline int counted_stream(cudaStream_t stream) {
  cudaStreamCaptureStatus capture;
  unsigned long long id;
  const bool runs = cudaStreamIsCapturing(stream, &capture) == cudaSuccess &&
                    capture == cudaStreamCaptureStatusNone;
  return runs && cudaStreamGetId(stream, &id) == cudaSuccess && id < kCountedStreams ? id : -1;
}

// Calls `launch(loop, extras)` with the masked point `kernel`, or with its sibling for this call.
template <typename Kernel, typename Variant, typename Launch>
auto with_masked_loop(const Kernel& kernel, bool plain, Launch launch,
                      const Extras<Variant>& extras) {
  if (plain && !extras.has_bias()) return launch(kernel, extras);
  if constexpr (!Extras<Variant>::kHasVariant) {
    if (plain && extras.bias_has_whole_chunks && kernel.params.stages_bias) {
      return launch(kernel.siblings.biased, StagedExtras{extras});
    }
  }
  return launch(kernel.siblings.general, extras);
}

// The problem of the values and the output from `column` on, as many as a block computes.
template <typename Problem>
Problem output_columns(Problem p, int column) {
  p.v.data = static_cast<uint16_t*>(p.v.data) + column;
  p.out.data = static_cast<uint16_t*>(p.out.data) + column;
  p.value_dim = lesser(p.value_dim - column, kMostOutputColumns);
  return p;
}

template <typename Kernel>
Geometry forward_geometry(const Kernel& kernel) {
  const auto& axes = kernel.params;
  return geometry(kernel, 64 * axes.warpgroups, axes.keys, axes.warpgroups, axes.blocks);
}

// `loop` is a point or one of its siblings. The masked ones take `extras` too.
template <typename Loop, typename Sources, typename Problem, typename... AnyExtras>
cudaError_t launch_tasks(const Loop& loop, const Geometry& block, const Sources& sources,
                         const Problem& p, bool uneven, const LaunchContext& context,
                         const AnyExtras&... extras) {
  Launcher launcher(context.stream);
  const Arrangement order = arrangement_of(extras...);
  const auto give_counter = [&](Tickets& tickets) {
    tickets.stream = counted_stream(context.stream);
    if (tickets.stream >= 0) return;
    tickets.counters = static_cast<uint32_t*>(context.workspace->allocate(sizeof(uint32_t)));
    launcher.clear(tickets.counters, sizeof(uint32_t));
  };
  const TileSchedule schedule = schedule_queries(p, block.queries, order);
  // Memory bounds short tasks, and serves some multiprocessors faster than others. Over many equal
  // tasks, blocks would drift apart, until neighbours no longer meet in the L2 cache.
  constexpr int kManyWaves = 8;
  const bool drifts =
      schedule.has_short_tiles() && schedule.blocks() >= kManyWaves * context.multiprocessors;
  const Tickets tickets = deal_tickets(schedule, block, uneven || order.by_work || drifts, false,
                                       give_counter, context, launcher);
  const int clearing =
      lesser(gap_blocks(query_sequences(p), block.threads), context.multiprocessors);
  launcher.launch_overlapping(loop, greater(tickets.blocks, clearing), block.threads,
                              block.shared_bytes, sources, p, tickets, extras...);
  return launcher.status();
}

template <typename KvSource = TileSource, typename Kernel, typename... AnyExtras>
cudaError_t launch_forward(const Kernel& kernel, const typename KvSource::Problem& whole,
                           const LaunchContext& context, const AnyExtras&... extras) {
  const Geometry block = forward_geometry(kernel);
  for (int column = 0; column < whole.value_dim; column += kMostOutputColumns) {
    const auto p = output_columns(whole, column);
    ForwardSources<KvSource> sources;
    if (!map_like_q(sources.q, p.q, p.head_dim, p, block.queries) ||
        !map_like_k(sources.k, p.k, p.head_dim, p, block.keys) ||
        !map_like_k(sources.v, p.v, p.value_dim, p, block.keys)) {
      return cudaErrorNotSupported;
    }
    const auto launch_loop = [&](const auto& loop, const auto&... own) {
      return launch_tasks(loop, block, sources, p, has_uneven_tiles(p), context, own...);
    };
    cudaError_t status;
    if constexpr (sizeof...(extras) > 0) {
      status = with_masked_loop(kernel, is_plain(p), launch_loop, extras...);
    } else {
      status = is_plain(p) ? launch_loop(kernel) : launch_loop(kernel.siblings.general);
    }
    if (status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t launch_latent(const Kernel& kernel, const Params& p, const LaunchContext& context) {
  TileSource keys;
  if (!map_like_k(keys, p.k, p.head_dim, p, kLatentRows)) return cudaErrorNotSupported;
  return launch_splits(kernel, latent_geometry(kernel), p, context, keys);
}

template <typename Kernel, typename... AnyExtras>
cudaError_t launch_backward(const Kernel& kernel, const BackwardParams& p,
                            const LaunchContext& context, const AnyExtras&... extras) {
  const Geometry block = geometry(kernel, kernel.params.queries, kBackwardKeys, 2);
  BackwardSources sources;
  if (!map_like_q(sources.q, p.q, p.head_dim, p, block.queries) ||
      !map_like_q(sources.dout, p.dout, p.value_dim, p, block.queries) ||
      !map_like_k(sources.k, p.k, p.head_dim, p, block.keys) ||
      !map_like_k(sources.v, p.v, p.value_dim, p, block.keys)) {
    return cudaErrorNotSupported;
  }
  // Blocks with uneven tiles drift apart, until all of their heads' dQ is in use at once. More than
  // this many would not fit the L2 cache. Short sequences lose more by sharing dK and dV.
  const Arrangement order = arrangement_of(extras...);
  const bool uneven = has_uneven_tiles(p) || order.by_work;
  const bool relays = !order.by_work && (p.deterministic || kernel.params.relays);
  const bool drifts = uneven && p.max_queries >= (relays ? 4096 : 1024);
  const int most_heads = order.lists_by_head ? 1
                         : drifts            ? greater(256 / block.head_dim, 2)
                                             : p.group;
  const BackwardPlan plan = plan_backward(p, block, relays, most_heads, context, order);
  Launcher launcher(context.stream);
  const Tickets tickets = deal_tickets(
      plan.schedule, block, uneven, plan.turns != nullptr,
      [&](Tickets& drawn) { drawn.counters = plan.counters; }, context, launcher);
  const int sweeps = has_value_sweep(block.head_dim, kernel.params.value_dim, is_plain(p)) ? 2 : 1;
  const auto launch_loop = [&](const auto& loop, const auto&... own) {
    launcher.launch_overlapping(loop, sweeps * tickets.blocks, block.threads, block.shared_bytes,
                                sources, p, plan, tickets, own...);
  };
  launch_prepare(launcher, kernel, p, plan);
  if constexpr (sizeof...(extras) > 0) {
    with_masked_loop(kernel, is_plain(p), launch_loop, extras...);
  } else {
    is_plain(p) ? launch_loop(kernel) : launch_loop(kernel.siblings.general);
  }
  return finish_backward(launcher, kernel, p, plan, context);
}

}  // namespace flash::hopper
