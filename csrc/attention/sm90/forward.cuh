// The Hopper forward pass: its tasks and its copies.
#pragma once

#include "csrc/attention/core/gaps.cuh"
#include "csrc/attention/sm90/forward_warp.cuh"

namespace flash::hopper {

template <typename Tiles, Features kFeatures, typename KvSource>
FLASH_DEVICE void draw_forward_tasks(const KvSource& source, const typename KvSource::Problem& p,
                                     const Tickets& tickets, TaskQueue<ForwardTask>& tasks) {
  uint32_t turn = 0;
  for_each_ticket(tickets, [&](Work work) {
    const Span queries = prefill_span(p, work.batch);
    const auto [first, end] =
        tile_from_end(queries.length, Tiles::kRows, kWarpgroupRows, work.tile);
    if (end <= first) return;
    const Span keys = key_span(p, work.batch);
    const Range seen = mask_of<kFeatures>(p, queries.length, keys.length).keys_seen(first, end - 1);
    int first_key = seen.begin & -source.row_alignment();
    if constexpr (kFeatures == Features::kDropout) first_key = align_for_dropout(p, first_key);
    const int steps = greater(ceil_div(seen.end - first_key, Tiles::kKeys), 1);
    tasks.publish({queries, keys, work.head, first, end, first_key, steps}, turn);
  });
  tasks.close();
}

template <typename Tiles>
FLASH_DEVICE void load_queries(TileLoader loader, const TileSource& q,
                               typename Tiles::Shared& shared) {
  ForwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; shared.tasks.take(task, task_turn); ++turn) {
    loader.load(shared.queries, shared.query_ring, turn, q, task.queries, task.first_query,
                task.head);
  }
}

// Loads the keys, or the values.
template <typename Tiles, typename Source, typename Storage>
FLASH_DEVICE void load_keys(TileLoader loader, const Source& source, int group,
                            const TaskQueue<ForwardTask>& tasks, const Ring<Tiles::kStages>& ring,
                            const Storage* stages) {
  ForwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; tasks.read(task, task_turn);) {
    const int kv_head = task.head / group;
#pragma unroll 1
    for (int step = 0; step < task.steps; ++step, ++turn) {
      if (step == tasks.release_step(task.steps)) tasks.release();
      loader.load(stages, ring, turn, source, task.keys, task.first_key + step * Tiles::kKeys,
                  kv_head);
    }
  }
}

template <typename T, typename Tiles, bool kCausal, Features kFeatures, typename KvSource>
FLASH_DEVICE void run_forward_block(const ForwardSources<KvSource>& sources,
                                    const typename KvSource::Problem& p, const Tickets& tickets) {
  using Block = typename Tiles::Block;
  auto& shared = ptx::dynamic_shared<typename Tiles::Shared>();
  shared.block.run(
      [&] {
        shared.tasks.init(Block::kTaskReaders);
        shared.query_ring.init(1, Block::kComputeWarps);
        shared.key_ring.init(1, Block::kComputeWarps);
        shared.value_ring.init(1, Block::kComputeWarps);
      },
      [&] { draw_forward_tasks<Tiles, kFeatures>(sources.k, p, tickets, shared.tasks); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_queries<Tiles>(loader, sources.q, shared);
        } else if (index == 1) {
          load_keys<Tiles>(loader, sources.k, p.group, shared.tasks, shared.key_ring, shared.keys);
        } else {
          load_keys<Tiles>(loader, sources.v, p.group, shared.tasks, shared.value_ring,
                           shared.values);
        }
      },
      [&](int warp) {
        // These warps have nothing else to do until the first tiles arrive.
        constexpr uint32_t kWarps = Block::kComputeWarps;
        GapClearer{blockIdx.x * kWarps + warp, gridDim.x * kWarps}.clear_output(p);
        __syncwarp();
        ForwardWarp<T, Tiles, kCausal, kFeatures>(p, shared, warp).run();
      });
}

}  // namespace flash::hopper
