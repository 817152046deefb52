// The Hopper backward pass: its tasks, its copies and its launch. The plan, and the kernels before
// and after the main loop, are those of the portable pass.
#pragma once

#include "csrc/attention/core/backward_prepare.cuh"
#include "csrc/attention/sm90/backward_warp.cuh"

namespace flash::hopper {

struct BackwardSources {
  TileSource q, k, v, dout;
};

template <typename Tiles>
FLASH_DEVICE void draw_backward_tasks(const BackwardParams& p,
                                      const BackwardPlan<Tiles::kHeadDim>& plan,
                                      const Tickets& tickets, TaskQueue<BackwardTask>& tasks) {
  uint32_t turn = 0;
  tickets.for_each([&](Work work) {
    const Span queries = query_span(p, work.batch);
    const Span keys = span_of(p.cu_seqlens_k, p.k_rows, work.batch);
    const Mask mask{queries.length, keys.length, p.window_left, p.window_right};
#pragma unroll 1
    for (int key = work.tile * Tiles::kKeys; key < keys.length; key += plan.key_step) {
      const Range seeing = mask.queries_seeing(key, lesser(key + Tiles::kKeys, keys.length) - 1);
      const int first = round_down(seeing.begin, Tiles::kQueries);
      const int steps =
          seeing.end > seeing.begin ? ceil_div(seeing.end - first, Tiles::kQueries) : 0;
      tasks.publish({queries, keys, work.head * plan.block_heads, key, first, steps,
                     p.deterministic ? work.tile : 0},
                    turn);
    }
  });
  tasks.close();
}

template <typename Tiles>
FLASH_DEVICE void load_keys_and_values(TileLoader loader, const BackwardSources& sources, int group,
                                       typename Tiles::Shared& shared) {
  auto& ring = shared.key_ring;
  BackwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; shared.tasks.take(task, task_turn); ++turn) {
    const int kv_head = task.first_head / group;
    loader.load(shared.keys, ring, turn, sources.k, task.keys, task.first_key, kv_head);
    loader.load(shared.values, ring, turn, sources.v, task.keys, task.first_key, kv_head);
  }
}

// Loads the queries and their terms if `kTerms`, and otherwise dO.
template <typename Tiles, bool kTerms>
FLASH_DEVICE void load_query_rows(TileLoader loader, const TileSource& source,
                                  const BackwardPlan<Tiles::kHeadDim>& plan,
                                  typename Tiles::Shared& shared) {
  auto& ring = shared.query_ring;
  BackwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; shared.tasks.read(task, task_turn);) {
    if (task.head_steps == 0) shared.tasks.release();
    const int last_head = task.first_head + plan.block_heads - 1;
#pragma unroll 1
    for (int head = task.first_head; head <= last_head; ++head) {
#pragma unroll 1
      for (int step = 0; step < task.head_steps; ++step, ++turn) {
        if (head == last_head && step == shared.tasks.release_step(task.head_steps)) {
          shared.tasks.release();
        }
        const int query = task.first_query + step * Tiles::kQueries;
        loader.load(kTerms ? shared.queries : shared.douts, ring, turn, source, task.queries, query,
                    head);
        if (kTerms && ptx::elect_one()) {
          constexpr int kBytes = sizeof(shared.row_terms[0]);
          ptx::arrive_expecting(ring.full_barrier(turn), kBytes);
          ptx::copy_bytes(ptx::shared_address(shared.row_terms[ring.stage(turn)]),
                          plan.row_terms + plan.dq.rows.first(task.queries, head) + query, kBytes,
                          ring.full_barrier(turn));
        }
      }
    }
  }
}

template <typename T, typename Tiles, bool kPlain>
__global__ void __launch_bounds__(Tiles::Block::kThreads, 1)
    backward_kernel(const __grid_constant__ BackwardSources sources,
                    const __grid_constant__ BackwardParams p,
                    const __grid_constant__ BackwardPlan<Tiles::kHeadDim> plan,
                    const __grid_constant__ Tickets tickets) {
  using Block = typename Tiles::Block;
  auto& shared = ptx::dynamic_shared<typename Tiles::Shared>();
  shared.block.run(
      [&] {
        shared.tasks.init(Block::kTaskReaders);
        shared.key_ring.init(2, Block::kComputeWarps);  // K and V.
        // Q, its terms and dO. Each thread reads terms for itself, so each releases.
        shared.query_ring.init(3, 32 * Block::kComputeWarps);
      },
      [&] { draw_backward_tasks<Tiles>(p, plan, tickets, shared.tasks); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_keys_and_values<Tiles>(loader, sources, p.group, shared);
        } else if (index == 1) {
          load_query_rows<Tiles, true>(loader, sources.q, plan, shared);
        } else {
          load_query_rows<Tiles, false>(loader, sources.dout, plan, shared);
        }
      },
      [&](int warp) { BackwardWarp<T, Tiles, kPlain>(p, plan, shared, warp).run(); });
}

// Returns cudaErrorNotSupported, having launched nothing, if TMA cannot read a tensor.
template <typename T, typename Tiles>
cudaError_t launch_backward(const BackwardParams& p, const LaunchContext& context) {
  BackwardSources sources;
  if (!sources.q.map_like_q(p.q, p, Tiles::kQueries) ||
      !sources.dout.map_like_q(p.dout, p, Tiles::kQueries) ||
      !sources.k.map_like_k(p.k, p, Tiles::kKeys) || !sources.v.map_like_k(p.v, p, Tiles::kKeys)) {
    return cudaErrorNotSupported;
  }
  const auto plan = plan_backward<Tiles>(p, context);
  Launcher launcher(context.stream);
  const Tickets tickets(plan.schedule, has_uneven_tiles(p), context, launcher);
  launch_prepare<T>(launcher, p, plan);
  launcher.launch(
      p.logits.plain ? backward_kernel<T, Tiles, true> : backward_kernel<T, Tiles, false>,
      tickets.blocks(), Tiles::Block::kThreads, sizeof(typename Tiles::Shared), sources, p, plan,
      tickets);
  launch_round_gradients<T>(launcher, p, plan);
  return launcher.status();
}

}  // namespace flash::hopper
