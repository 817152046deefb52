// What the host does before and after the main loop of every backward pass.
#pragma once

#include "csrc/attention/core/audit_launch.h"
#include "csrc/attention/core/backward_plan.h"
#include "csrc/attention/core/gaps.h"
#include "csrc/attention/core/geometry.h"
#include "csrc/attention/core/masked_walk.h"
#include "csrc/common/launch_context.h"
#include "csrc/common/launcher.h"

namespace flash {

inline int64_t slope_bytes(const BackwardParams& p, const PaddedRows& keys) {
  return p.dslopes.data ? keys.head_tiles * p.heads * kMostScoreWarps * sizeof(float) : 0;
}

// A block takes at most `most_heads` heads of a group.
inline BackwardPlan plan_backward(const BackwardParams& p, const Geometry& block, bool relays,
                                  int most_heads, const LaunchContext& context,
                                  Arrangement order = {}) {
  constexpr int kMostDqParts = 16;
  constexpr int kEnoughWaves = 3;
  const int slots = context.multiprocessors * block.resident_blocks;
  const int key_tiles = ceil_div(p.max_keys, block.keys);
  const bool in_turns = relays && key_tiles > 1, in_parts = p.deterministic && !relays;

  const int64_t group_blocks = int64_t{p.batch} * p.kv_heads * (in_parts ? 1 : key_tiles);
  int sharers = 1;
  while (sharers < p.group && (p.group % sharers != 0 || p.group / sharers > most_heads ||
                               group_blocks * sharers < kEnoughWaves * slots)) {
    ++sharers;
  }
  const int heads = p.kv_heads * sharers;
  const int dq_parts =
      in_parts ? clamp(slots / greater(p.batch * heads, 1), 1, lesser(key_tiles, kMostDqParts)) : 1;
  const int tiles = in_parts ? lesser(dq_parts, key_tiles) : key_tiles;

  const PaddedRows queries(query_sequences(p), block.queries, p.heads);
  const PaddedRows keys(key_sequences(p), block.keys, p.kv_heads);
  GradientParts dq{queries, relays && !in_turns ? 0 : dq_parts, nullptr};
  GradientParts dk{keys, sharers > 1 ? sharers : 0, nullptr};
  GradientParts dv = dk;
  const auto floats = [&](const GradientParts& sums) {
    return sums.parts * sums.rows.count() * block.head_dim;
  };
  const int64_t turn_count = in_turns ? queries.blocks() : 0;
  const int64_t bytes = (floats(dq) + floats(dk) + floats(dv)) * sizeof(float) +
                        2 * queries.count() * sizeof(float) +
                        (turn_count + kMostSweeps) * sizeof(int) + slope_bytes(p, keys);
  constexpr uintptr_t kLine = 128;  // A relay discards whole lines of the cache.
  const auto memory = reinterpret_cast<uintptr_t>(context.workspace->allocate(bytes + kLine));
  dq.data = reinterpret_cast<float*>(round_up(memory, kLine));
  dk.data = dq.data + floats(dq);
  dv.data = dk.data + floats(dk);
  float* const row_terms = dv.data + floats(dv);
  int* const turns = reinterpret_cast<int*>(row_terms + 2 * queries.count());
  uint32_t* const counters = reinterpret_cast<uint32_t*>(turns + turn_count);

  // The blocks of a head share its queries and dO, in 16 bits, and its dQ, in 32.
  const int block_heads = p.group / sharers;
  const int64_t head_bytes = int64_t{8} * p.max_queries * p.head_dim * block_heads;
  const bool uneven = in_turns || has_uneven_tiles(p);
  if (in_parts) order.by_work = false;
  TileSchedule schedule =
      in_parts
          ? order.schedule(p.batch, heads, tiles, 1, head_bytes, uneven, {})
          : order.schedule(p.batch, heads, p.max_keys, block.keys, head_bytes, uneven, keys.packed);
  // A tile that starts right after the one before it would wait whenever that one is the slower.
  if (in_turns && block_heads > 1) schedule.widen_bands(lesser(2 * block_heads, 16));
  // Under a causal mask they all begin with the same queries, and need still more room. With more
  // data than this, a tile would no longer find the last one's sums in the L2 cache.
  constexpr int64_t kMostBandBytes = 160 << 20;
  if (in_turns && p.window_right == 0) {
    schedule.widen_bands(lesser<int64_t>(kMostBandBytes / greater<int64_t>(head_bytes, 1), 32));
  }
  return {schedule,
          block_heads,
          in_parts ? tiles * block.keys : kUnlimited,
          relays,
          dq,
          dk,
          dv,
          row_terms,
          in_turns ? turns : nullptr,
          counters,
          p.dslopes.data ? reinterpret_cast<float*>(counters + kMostSweeps) : nullptr};
}

template <typename Kernel>
void launch_prepare(Launcher& launcher, const Kernel& kernel, const BackwardParams& p,
                    const BackwardPlan& plan) {
  const int clearing = greater(gap_blocks(query_sequences(p), kPrepareThreads),
                               gap_blocks(key_sequences(p), kPrepareThreads));
  launcher.launch_overlapping(kernel.siblings.prepare, plan.dq.rows.blocks() + clearing,
                              kPrepareThreads, 0, p, plan);
  if (plan.slope_sums) launcher.clear(plan.slope_sums, slope_bytes(p, plan.dk.rows));
}

template <typename Kernel>
cudaError_t finish_backward(Launcher& launcher, const Kernel& kernel, const BackwardParams& p,
                            const BackwardPlan& plan, const LaunchContext& context) {
  const auto round = [&](const GradientParts& sums, const View& gradient, int columns,
                         float scale) {
    if (sums.parts == 0) return;
    launcher.launch_overlapping(kernel.siblings.round, sums.rows.blocks(), kRoundThreads, 0, sums,
                                gradient, columns, scale);
  };
  if (!plan.relays) round(plan.dq, p.dq, p.head_dim, p.logits.natural_scale);
  round(plan.dk, p.dk, p.head_dim, p.logits.natural_scale);
  round(plan.dv, p.dv, p.value_dim, 1.0f);
  if (p.dsinks.data || p.dslopes.data) {
    launcher.launch(kernel.siblings.heads, p.batch * p.heads, kHeadThreads, 0, p, plan);
  }
  return then_audit(launcher.status(), kernel, p, context);
}

}  // namespace flash
