// The Hopper forward pass: its copies.
#pragma once

#include "csrc/attention/sm90/forward_warp.cuh"

namespace flash::hopper {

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
template <typename Tiles, typename Source, typename Storage, typename AnyExtras>
FLASH_DEVICE void load_keys(TileLoader loader, const Source& source,
                            const TaskQueue<ForwardTask>& tasks, const Ring<Tiles::kStages>& ring,
                            const Storage* stages, const AnyExtras& extras) {
  ForwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; tasks.read(task, task_turn);) {
#pragma unroll 1
    for (int step = 0; step < task.steps; ++step, ++turn) {
      if (step == tasks.release_step(task.steps)) tasks.release(task_turn);
      const int key = step_at(extras, task.list, task.first_key + step * Tiles::kKeys).first;
      loader.load(stages, ring, turn, source, task.keys, key, task.kv_head);
    }
  }
}

template <typename T, typename Tiles, Features kFeatures, typename KvSource,
          typename AnyExtras = NoExtras>
FLASH_DEVICE void run_forward_block(const ForwardSources<KvSource>& sources,
                                    const typename KvSource::Problem& p, const Tickets& tickets,
                                    const AnyExtras& extras = {}) {
  auto& shared = ptx::dynamic_shared<typename Tiles::Shared>();
  shared.block.run(
      [&] { shared.init(TileLoader::kArrivals); },
      [&] { draw_forward_tasks<Tiles, kFeatures>(sources.k, p, tickets, shared.tasks, extras); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_queries<Tiles>(loader, sources.q, shared);
        } else if (index == 1) {
          load_keys<Tiles>(loader, sources.k, shared.tasks, shared.key_ring, shared.keys, extras);
        } else {
          load_keys<Tiles>(loader, sources.v, shared.tasks, shared.value_ring, shared.values,
                           extras);
        }
      },
      [&](int warp) {
        ForwardWarp<T, Tiles, kFeatures, T, AnyExtras>(p, shared, warp, extras).run();
      });
}

}  // namespace flash::hopper
