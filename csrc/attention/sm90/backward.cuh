// The Hopper backward pass: its tasks and its copies. The plan, and the kernels before
// and after the main loop, are those of the portable pass.
#pragma once

#include "csrc/attention/core/backward_prepare.cuh"
#include "csrc/attention/sm90/backward_warp.cuh"
#include "csrc/attention/sm90/value_warp.cuh"

namespace flash::hopper {

template <typename Tiles, typename AnyExtras>
FLASH_DEVICE void draw_backward_tasks(const BackwardParams& p, const BackwardPlan& plan,
                                      const Tickets& tickets, TaskQueue<BackwardTask>& tasks,
                                      const AnyExtras& extras) {
  // Sequences that overlap would wait for each other's turns forever. The audit reports them.
  if (plan.turns && __any_sync(ptx::kWholeWarp, query_sequences(p).overlap(lane_index(), 32) ||
                                                    key_sequences(p).overlap(lane_index(), 32))) {
    return tasks.close(0);
  }
  uint32_t turn = 0;
  const auto tiles_of = [&](int batch) {
    return ceil_div(key_sequences(p).span(batch).length, Tiles::kKeys);
  };
  for_each_ticket<Tiles::kOnlyValues>(tickets, tickets.counters, tiles_of, [&](Work work) {
    work = arranged(extras, work);
    const int head = work.head * plan.block_heads;
    const Span queries = query_span(p, work.batch);
    const Span keys = key_sequences(p).span(work.batch);
    const Mask mask = mask_of(p, queries.length, keys.length);
    const int key = key_tile(extras, work.batch, head, work.tile, Tiles::kKeys);
    const int end_key = lesser(keys.length, p.max_keys);
    if (key >= end_key) return;
    const auto seeing_tile = [&](int first) {
      const Range range = mask.queries_seeing(first, lesser(first + Tiles::kKeys, end_key) - 1);
      return first < 0 || first >= end_key || range.length() == 0 ? Range{kUnlimited, 0} : range;
    };
    const auto [list, seeing] =
        walk_of<Tiles::kQueries>(extras, work.batch, head, key, seeing_tile(key));
    const int first = round_down(seeing.begin, Tiles::kQueries);
    const int steps = seeing.length() > 0 ? ceil_div(seeing.end - first, Tiles::kQueries) : 0;
    const int previous_end = plan.relays ? seeing_tile(key - Tiles::kKeys).end : kUnlimited;
    const int next_first =
        plan.relays ? seeing_tile(key + Tiles::kKeys).begin & -Tiles::kQueries : 0;
    tasks.publish({queries, keys, head, key, first, steps, previous_end, next_first, list}, turn,
                  tickets.ahead);
  });
  tasks.close(turn);
}

// Calls `begin(task, turn)` for each task of the block, and `visit(task, head, query, turn)` for
// each of its steps. With `kPaces`, the next task is not drawn until this one nears its end.
template <typename Tiles, bool kPaces, typename AnyExtras, typename Begin, typename Visit>
FLASH_DEVICE void for_each_step(const BackwardPlan& plan, const TaskQueue<BackwardTask>& tasks,
                                const AnyExtras& extras, Begin begin, Visit visit) {
  const bool backwards = !Tiles::kOnlyValues && plan.turns;
  BackwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0, task_turn = 0; tasks.read(task, task_turn);) {
    if (!kPaces || task.head_steps == 0) tasks.release(task_turn);
    begin(task, task_turn - 1);
#pragma unroll 1
    for (int head = task.first_head, step = 0; step < task.head_steps;
         task.advance(head, step, plan.block_heads), ++turn) {
      if (kPaces && head == task.first_head && step == tasks.release_step(task.head_steps)) {
        tasks.release(task_turn);
      }
      const int place = task.query<Tiles::kQueries>(step, backwards);
      visit(task, head, step_at(extras, task.list, place).first, turn);
    }
  }
}

// Loads each task's keys and values. Loads each step's dO, and its queries with their terms, in the
// order in which their tiles become free.
template <typename Tiles, typename AnyExtras>
FLASH_DEVICE void load_tiles(TileLoader loader, const BackwardSources& sources, int group,
                             const BackwardPlan& plan, typename Tiles::Shared& shared,
                             const AnyExtras& extras) {
  auto& control = shared.control;
  const auto load_keys = [&](const BackwardTask& task, uint32_t turn) {
    const int head = task.first_head / group;
    loader.load(shared.keys, control.key_ring, turn, sources.k, task.keys, task.first_key, head);
    if constexpr (!Tiles::kOnlyValues) {
      loader.load(shared.values, control.key_ring, turn, sources.v, task.keys, task.first_key,
                  head);
    }
  };
  const auto load = [&](const BackwardTask& task, int head, int query, uint32_t turn) {
    const auto load_douts = [&] {
      auto& ring = Tiles::kWide ? control.dout_ring : control.query_ring;
      loader.load(shared.douts, ring, turn, sources.dout, task.queries, query, head);
    };
    if constexpr (!Tiles::kOnlyValues) load_douts();
    auto& ring = control.query_ring;
    loader.load(shared.queries, ring, turn, sources.q, task.queries, query, head);
    if (ptx::elect_one()) {
      constexpr int kBytes = sizeof(control.row_terms[0]);
      ptx::arrive_expecting(ring.full_barrier(turn), kBytes);
      ptx::copy_bytes(ptx::shared_address(control.row_terms[ring.stage(turn)]),
                      plan.row_terms + 2 * (plan.dq.rows.first(task.queries, head) + query), kBytes,
                      ring.full_barrier(turn));
    }
    if constexpr (Tiles::kOnlyValues) load_douts();
  };
  for_each_step<Tiles, true>(plan, control.tasks, extras, load_keys, load);
}

// The adder of query_gradient.cuh. Where it has no work, it only lets the tasks pass.
template <typename Tiles, typename AnyExtras>
FLASH_DEVICE void add_query_gradients(const BackwardParams& p, const BackwardPlan& plan,
                                      typename Tiles::Shared& shared, const AnyExtras& extras) {
  const auto& tasks = shared.control.tasks;
  if constexpr (!Tiles::kOnlyValues) {
    bool adds = Tiles::kAddDqInBulk || plan.turns;  // If const, the loop below draws a warning.
    if (adds) {
      Adder<Tiles> adder(p, plan, shared);
      for_each_step<Tiles, false>(
          plan, tasks, extras, [](auto...) {}, [&](auto... step) { adder.step(step...); });
      return adder.end();
    }
  }
  BackwardTask task;
#pragma unroll 1
  for (uint32_t turn = 0; tasks.take(task, turn);) continue;
}

template <typename T, typename Tiles, bool kPlain, typename AnyExtras>
FLASH_DEVICE void run_sweep(const BackwardSources& sources, const BackwardParams& p,
                            const BackwardPlan& plan, const Tickets& tickets,
                            const AnyExtras& extras) {
  auto& shared = ptx::dynamic_shared<typename Tiles::Shared>();
  shared.control.block.run(
      [&] {
        shared.control.init(Tiles::kOnlyValues ? 1 : 2);
        if constexpr (!Tiles::kOnlyValues) {
          shared.dq_ring.init(2 * kWarpgroupThreads, 1);
          if constexpr (Tiles::kLags) shared.dscore_ring.init(2 * kWarpgroupThreads, 1);
          shared.turn_ring.init(1, 1);
          shared.counts.init();
        }
      },
      [&] { draw_backward_tasks<Tiles>(p, plan, tickets, shared.control.tasks, extras); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_tiles<Tiles>(loader, sources, p.group, plan, shared, extras);
        } else if (index == 1) {
          add_query_gradients<Tiles>(p, plan, shared, extras);
        } else if constexpr (!Tiles::kOnlyValues) {
          if (Tiles::kAddDqInBulk && plan.turns && lane_index() == 0) {
            shared.counts.publish_all(plan.turns);
          }
        }
      },
      [&](int warp) {
        if constexpr (Tiles::kOnlyValues) {
          ValueWarp<T, Tiles, kPlain, AnyExtras>(p, plan, shared, warp, extras).run();
        } else {
          BackwardWarp<T, Tiles, kPlain, AnyExtras>(p, plan, shared, warp, extras).run();
        }
      });
}

// The blocks of a sweep for dV follow the others, and so fill the card while those end.
template <typename T, typename Tiles, bool kPlain, typename AnyExtras = NoExtras>
FLASH_DEVICE void run_backward_block(const BackwardSources& sources, const BackwardParams& p,
                                     const BackwardPlan& plan, const Tickets& tickets,
                                     const AnyExtras& extras = {}) {
  if constexpr (!Tiles::kWithValues) {
    if (blockIdx.x >= tickets.blocks) {
      using Sweep = typename Tiles::ValueSweep;
      return run_sweep<T, Sweep, kPlain>(sources, p, plan, tickets, extras);
    }
  }
  run_sweep<T, Tiles, kPlain>(sources, p, plan, tickets, extras);
}

}  // namespace flash::hopper
