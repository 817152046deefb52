// How the backward pass is dealt to blocks, and the temporary memory that this takes.
#pragma once

#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/core/schedule.h"

namespace flash {

// A block takes one tile of keys through `block_heads` query heads of its group.
//
// Blocks add to dQ atomically, in any order. For a deterministic result there are fewer blocks,
// each takes several tiles of keys in turn, and each adds to a part of dQ that is its own.
//
// A block that takes a whole group writes dK and dV itself. If that would leave too few blocks,
// several share the group, and each writes one part of dK and dV.
template <int kHeadDim>
struct BackwardPlan {
  TileSchedule schedule;
  int block_heads;
  int key_step;  // From one tile of keys of a block to its next.
  GradientSums<kHeadDim> dq, dk, dv;
  float2* row_terms;  // By padded row of dq. See backward_prepare.cuh.

  FLASH_DEVICE bool shares_groups() const { return dk.parts > 0; }

  // Writes a warp's share of one part of dK and dV, with its corner at (`key`, `column`).
  template <typename Matrix>
  FLASH_DEVICE void store_parts(const Params& p, Span keys, int first_head, int key, int column,
                                const Matrix& dk_part, const Matrix& dv_part) const {
    const int part = first_head % p.group / block_heads;
    const int64_t row = dk.rows.first(keys, first_head / p.group) + key;
    dk.store(dk.at(part, row, column), dk_part);
    dv.store(dv.at(part, row, column), dv_part);
  }
};

template <typename Tiles>
BackwardPlan<Tiles::kHeadDim> plan_backward(const BackwardParams& p, const LaunchContext& context) {
  using Sums = GradientSums<Tiles::kHeadDim>;
  constexpr int kMostDqParts = 16;
  constexpr int kEnoughWaves = 3;
  const int slots = context.multiprocessors * Tiles::kResidentBlocks;
  const int key_tiles = ceil_div(p.max_keys, Tiles::kKeys);

  const int64_t group_blocks = int64_t{p.batch} * p.kv_heads * (p.deterministic ? 1 : key_tiles);
  int sharers = 1;
  while (sharers < p.group &&
         (p.group % sharers != 0 || group_blocks * sharers < kEnoughWaves * slots)) {
    ++sharers;
  }
  const int heads = p.kv_heads * sharers;
  const int dq_parts =
      p.deterministic ? clamp(slots / (p.batch * heads), 1, lesser(key_tiles, kMostDqParts)) : 1;
  const int tiles = p.deterministic ? lesser(dq_parts, key_tiles) : key_tiles;

  const PaddedRows queries(p.cu_seqlens_q, p.q_rows, Tiles::kQueries, p.batch, p.heads);
  const PaddedRows keys(p.cu_seqlens_k, p.k_rows, Tiles::kKeys, p.batch, p.kv_heads);
  Sums dq{queries, dq_parts, nullptr};
  Sums dk{keys, sharers > 1 ? sharers : 0, nullptr};
  Sums dv = dk;
  const int64_t floats = dq.floats() + dk.floats() + dv.floats() + 2 * queries.count();
  dq.data = static_cast<float*>(context.workspace->allocate(floats * sizeof(float)));
  dk.data = dq.data + dq.floats();
  dv.data = dk.data + dk.floats();

  // The blocks of a head share its queries and dO, in 16 bits, and its dQ, in 32.
  const int block_heads = p.group / sharers;
  const int64_t head_bytes = int64_t{8} * p.max_queries * p.head_dim * block_heads;
  const PackedTiles packed = p.deterministic ? PackedTiles{} : keys.packed;
  return {TileSchedule(p.batch, heads, tiles, head_bytes, has_uneven_tiles(p), packed),
          block_heads,
          p.deterministic ? tiles * Tiles::kKeys : kUnlimited,
          dq,
          dk,
          dv,
          reinterpret_cast<float2*>(dv.data + dv.floats())};
}

// The last kernels of the backward pass.
template <typename T, int kHeadDim>
void launch_round_gradients(Launcher& launcher, const BackwardParams& p,
                            const BackwardPlan<kHeadDim>& plan) {
  launch_round_gradient<T>(launcher, plan.dq, p.dq, p.head_dim, p.softmax_scale);
  launch_round_gradient<T>(launcher, plan.dk, p.dk, p.head_dim, p.softmax_scale);
  launch_round_gradient<T>(launcher, plan.dv, p.dv, p.head_dim, 1.0f);
}

}  // namespace flash
