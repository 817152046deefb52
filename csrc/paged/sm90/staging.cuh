// 8-bit tiles that the tensor cores cannot read as they are. One warp makes all the copies, and the
// other two loading warps convert the tiles. A tile counts two 8-bit elements as one column.
#pragma once

#include "csrc/attention/sm90/forward_task.cuh"
#include "csrc/paged/sm90/page_loader.cuh"

namespace flash::hopper {

// Tiles in shared memory, with the ring that passes them on.
template <typename Storage, int kStages>
struct Stages {
  const Storage* tiles;
  const Ring<kStages>& ring;
};

template <typename Storage, int kStages>
FLASH_DEVICE Stages<Storage, kStages> stages(const Storage* tiles, const Ring<kStages>& ring) {
  return {tiles, ring};
}

template <int kKeys, typename Queries, typename Keys, typename Values>
FLASH_DEVICE void load_all_tiles(TileLoader loader, const ForwardSources<PageSource>& sources,
                                 const TaskQueue<ForwardTask>& tasks, Queries queries, Keys keys,
                                 Values values) {
  ForwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; tasks.read(task, task_turn);) {
    // Keys and values lie in the same pages, which are looked up a step ahead.
    int next_pages = locate_tile(sources.k, task.keys, task.first_key);
#pragma unroll 1
    for (int step = 0; step < task.steps; ++step, ++turn) {
      if (step == tasks.release_step(task.steps)) tasks.release(task_turn);
      const int key = task.first_key + step * kKeys, pages = next_pages;
      next_pages = locate_tile(sources.k, task.keys, key + kKeys);
      loader.load(keys.tiles, keys.ring, turn, sources.k, task.keys, key, task.kv_head, pages);
      loader.load(values.tiles, values.ring, turn, sources.v, task.keys, key, task.kv_head, pages);
      // The queries' tile is the last to be free.
      if (step > 0) continue;
      loader.load(queries.tiles, queries.ring, task_turn - 1, sources.q, task.queries,
                  task.first_query, task.head);
    }
  }
}

// Calls `convert(from, to)` for the tiles of every step. Each thread then arrives on both rings.
template <typename From, typename To, typename Convert>
FLASH_DEVICE void convert_tiles(const TaskQueue<ForwardTask>& tasks, From from, To to,
                                Convert convert) {
  ForwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; tasks.take(task, task_turn);) {
#pragma unroll 1
    for (const uint32_t end = turn + task.steps; turn != end; ++turn) {
      from.ring.wait_until_full(turn);
      to.ring.wait_until_free(turn);
      convert(from.tiles[from.ring.stage(turn)].tile(), to.tiles[to.ring.stage(turn)].tile());
      ptx::fence_async_proxy();
      ptx::arrive(to.ring.full_barrier(turn));
      from.ring.release_thread(turn);
    }
  }
}

}  // namespace flash::hopper
