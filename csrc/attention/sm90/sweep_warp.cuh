// What the computing warps of both kinds of backward sweep do alike. They hold the scores
// transposed, with a key in each row, so that these are the left operands of dV and dK.
#pragma once

#include "csrc/attention/core/dropout.cuh"
#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/core/logits.cuh"
#include "csrc/attention/core/masked_walk.h"
#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/softmax.cuh"
#include "csrc/attention/sm90/backward_tiles.cuh"

namespace flash::hopper {

// `kPlain` says that the call is_plain(), and has no bias but a staged one.
template <typename T, typename Tiles, bool kPlain, typename AnyExtras>
struct SweepWarp {
  using Scores = Accumulator<16, Tiles::kQueries>;
  using Held = HeldOperand<Tiles::kQueries>;
  using Own = WarpExtras<T, AnyExtras, Scores, RowsAre::kKeys>;
  static constexpr Features kFeatures = kPlain ? Features::kPlain : Features::kDropout;
  static constexpr bool kOnlyScales = kPlain && !AnyExtras::kHasVariant;

  const BackwardParams& p;
  const BackwardPlan& plan;
  const AnyExtras& extras;
  typename Tiles::Shared& shared;
  const int warp;
  uint32_t task_turn = 0;
  uint32_t turn = 0;
  BackwardTask task;

  FLASH_DEVICE bool next_task() {
    if (!shared.control.tasks.take(task, task_turn)) return false;
    shared.control.key_ring.wait_until_full(task_turn - 1);
    return true;
  }

  FLASH_DEVICE void release_keys() const { shared.control.key_ring.release(task_turn - 1); }

  FLASH_DEVICE uint32_t stage() const { return shared.control.query_ring.stage(turn); }
  FLASH_DEVICE uint32_t key_stage() const { return shared.control.key_ring.stage(task_turn - 1); }
  FLASH_DEVICE int first_key() const { return task.first_key + 16 * warp; }

  // Returns whether the task has a further step.
  FLASH_DEVICE bool advance(int& head, int& index) const {
    task.advance(head, index, plan.block_heads);
    return index < task.head_steps;
  }

  FLASH_DEVICE Step step_of(int index, bool backwards) const {
    return step_at(extras, task.list, task.query<Tiles::kQueries>(index, backwards));
  }

  // Starts S^T = K Q^T, or dP^T = V dO^T.
  template <int kDepth, typename Keys, typename Rows>
  FLASH_DEVICE void start_scores(Scores& scores, Keys keys, Rows rows) const {
    start_product<T, Product::kAssign, kDepth>(
        scores, panel_operand<Sum::kAlongRows>(keys, warp / 4 * kWarpgroupRows),
        panel_operand<Sum::kAlongRows>(rows, 0));
  }

  // Starts dK += dS^T Q, or dV += P^T dO, for the `kCount` queries from `first` on.
  template <typename Gradient, int kCount, typename Rows>
  FLASH_DEVICE void start_gradient(Gradient& sum, const HeldOperand<kCount>& scores, Rows rows,
                                   int first = 0) const {
    rows.base += Rows::offset(first, 0);
    start_product<T, Product::kAdd, kCount>(sum, scores, panel_operand<Sum::kDownColumns>(rows, 0));
  }

  FLASH_DEVICE void load_bits(Own& own, Step step) const {
    if constexpr (AnyExtras::kMasked) {
      own.bits.load(extras.mask, step.tile, RowsAre::kKeys, first_key(), step.first);
    }
  }

  FLASH_DEVICE Mask mask() const {
    return mask_of<kFeatures>(p, task.queries.length, task.keys.length);
  }

  FLASH_DEVICE auto positions(int head, int first_query) const {
    return positions_of<Scores, Own>(mask(), task.queries.batch, HeadRows{first_key(), head},
                                     first_query);
  }

  FLASH_DEVICE auto draw_dropout(const Dropout& none, int head, int first_query) const {
    return DropoutMask<Scores, true>(kPlain ? none : p.dropout, task.queries.batch, head,
                                     first_query, first_key());
  }

  // Keys past the end of the sequence are not masked. Their rows of K are zero, so they add nothing
  // to dQ, and their rows of dK and dV are not stored.
  FLASH_DEVICE void hide(Scores& scores, const Own& own, int head, int first_query) const {
    const Mask by_key = mask().transposed();
    const HeadRows keys{first_key(), head};
    own.bits.apply(scores);
    if (needs_mask<Scores>(by_key, keys, first_query)) {
      apply_mask(scores, by_key, keys, first_query);
    }
  }

  // Turns scores, which lack `factor` to be logits in base 2, into P. They may be a part of the
  // step's, from `column` on.
  template <typename Part>
  FLASH_DEVICE void exponentiate(Part& scores, float factor, int column = 0) const {
    for_each_term<Part>(Term::kX, column, [&](int i, int j, float x) {
      scores(i, j) = recomputed_weight(scores(i, j), factor, x);
    });
  }

  // Of the query of this lane's elements (i, `j`).
  FLASH_DEVICE const float& term(Term which, int j) const {
    return shared.control
        .row_terms[stage()][place_of(which, Scores::first_column()) + j / 4 * 32 + j % 4];
  }

  // Calls `visit(i, j, term)` with that term of each element's query, for a part as above.
  template <typename Part, typename Visit>
  FLASH_DEVICE void for_each_term(Term which, int column, Visit visit) const {
#pragma unroll
    for (int j = 0; j < Part::kLaneColumns; j += 4) {
      const float4 four = reinterpret_cast<const float4&>(term(which, column / 4 + j));
#pragma unroll
      for (int i = 0; i < Scores::kLaneRows; ++i) {
        visit(i, j, four.x), visit(i, j + 1, four.y), visit(i, j + 2, four.z),
            visit(i, j + 3, four.w);
      }
    }
  }

  // Writes `scale` times dK or dV to `whole`, or else this block's part of it to `parts`.
  template <typename Gradient>
  FLASH_DEVICE void store(Gradient& gradient, float scale, const View& whole, int columns,
                          const GradientParts& parts) const {
    const int key = first_key();
    if (plan.shares_groups()) {
      GradientSums<Tiles::kHeadDim>::store_part(p, plan, parts, task.keys, task.first_head, key, 0,
                                                gradient);
      return;
    }
    gradient.scale(scale);
    T* const first = task.keys.at<T>(whole, key, task.first_head / p.group);
    store_rows<T>(StridedRows<T>{first, whole.row_stride}, task.keys.length - key, columns,
                  gradient);
  }
};

}  // namespace flash::hopper
