// The Hopper backward main loop. With weights P and dS = P * (dP + y), a step is:
//   S^T = K Q^T,  dP^T = V dO^T,  dV += P^T dO,  dQ += dS K,  dK += dS^T Q.
// The widest heads leave dV to value_warp.cuh.
#pragma once

#include "csrc/attention/core/head_gradients.cuh"
#include "csrc/attention/sm90/query_gradient.cuh"
#include "csrc/attention/sm90/sweep_warp.cuh"

namespace flash::hopper {

// One computing warp, through all the tasks of its block.
template <typename T, typename Tiles, bool kPlain, typename AnyExtras>
class BackwardWarp {
 public:
  using Shared = typename Tiles::Shared;

  FLASH_DEVICE BackwardWarp(const BackwardParams& p, const BackwardPlan& plan, Shared& shared,
                            int warp, const AnyExtras& extras)
      : w_{p, plan, extras, shared, warp}, dq_(p, plan, shared, warp) {}

  FLASH_DEVICE void run() {
    const BackwardParams& p = w_.p;
    const BackwardTask& task = w_.task;
#pragma unroll 1
    while (w_.next_task()) {
      dk_ = {};
      dv_ = {};
      first_row_ = w_.plan.dq.rows.first(task.queries, 0);
      if constexpr (Tiles::kLags) {
        task.head_steps > 0 ? take_lagging_steps() : w_.release_keys();
      } else {
        int head = task.first_head, index = 0;
        start_bias(head, index);
#pragma unroll 1
        for (; index < task.head_steps; w_.advance(head, index)) step(head, index);
        w_.release_keys();
      }
      dq_.finish();
      w_.store(dk_, p.logits.natural_scale, p.dk, p.head_dim, w_.plan.dk);
      if constexpr (Tiles::kWithValues) w_.store(dv_, 1, p.dv, p.value_dim, w_.plan.dv);
      __syncwarp();  // Lets ptxas prove that the loop is convergent, and use uniform registers.
    }
  }

 private:
  using Warp = SweepWarp<T, Tiles, kPlain, AnyExtras>;
  using Scores = typename Warp::Scores;
  using Held = typename Warp::Held;
  using Own = typename Warp::Own;
  using Dq = QueryGradient<T, Tiles>;
  using Rows = typename Dq::Rows;
  // Whether dK and dV leave no registers for S and dP together.
  static constexpr bool kScarce = Tiles::kWide && Tiles::kWithValues;
  static_assert(!kScarce || Warp::kOnlyScales, "other logits need S and dP together");
  // The narrowest heads spend the most on exponentials. They weigh their queries in parts, so that
  // the products of one part run during the exponentials of the next. A lagging dQ takes the
  // registers that the first of two parts leaves.
  static constexpr bool kMayPart = Warp::kOnlyScales && !AnyExtras::kStagesBias;
  static constexpr int kParts = Tiles::kLags ? 2 : Dq::kByRows && kMayPart ? 4 : 1;
  static constexpr int kPartQueries = Tiles::kQueries / kParts;
  static_assert(!Tiles::kLags || !AnyExtras::kMasked, "a lagging step loads no mask");

  // The dS of one part.
  struct Dscores {
    Accumulator<16, kPartQueries> exact;
    HeldOperand<kPartQueries> held;
  };

  FLASH_DEVICE auto& control() const { return w_.shared.control; }
  FLASH_DEVICE auto keys() const { return w_.shared.keys[w_.key_stage()].tile(); }
  FLASH_DEVICE auto queries() const { return w_.shared.queries[w_.stage()].tile(); }
  FLASH_DEVICE auto douts() const { return w_.shared.douts[w_.stage()].tile(); }
  FLASH_DEVICE auto dscore_tile(uint32_t turn) const { return w_.shared.dscores[turn % 2].tile(); }
  FLASH_DEVICE Own own() const { return {w_.extras, bias_stage<Shared, Scores>(w_.warp)}; }

  FLASH_DEVICE Step step_of(int index) const { return w_.step_of(index, w_.plan.turns); }

  FLASH_DEVICE Rows rows_of(int head, int first) const {
    return {w_.task, head, first, first_row_ + head * w_.plan.dq.rows.head_rows() + first};
  }

  FLASH_DEVICE void start_bias(int head, int index) const {
    if constexpr (AnyExtras::kStagesBias) {
      if (index == w_.task.head_steps) return;
      own().stage().start(w_.extras.bias, w_.p, w_.task.queries.batch, head, step_of(index).first,
                          w_.first_key());
    }
  }

  FLASH_DEVICE void step(int head, int index) {
    const Step step = step_of(index);
    Own own = this->own();
    Scores scores, dscores;
    control().query_ring.wait_until_full(w_.turn);
    w_.template start_scores<Tiles::kHeadDim>(scores, keys(), queries());
    // The last step's dQ is finished between the two products, where the registers allow no more
    // or where that is a few percent faster.
    constexpr bool kBetween = Tiles::kAddDqInBulk || Tiles::kWide;
    if constexpr (kBetween) dq_.finish();
    if constexpr (!kScarce) start_dscores(dscores);
    if constexpr (!kBetween) dq_.finish();
    w_.load_bits(own, step);
    weigh(scores, dscores, own, head, step.first);
    const Rows rows = rows_of(head, step.first);
    if constexpr (kScarce) {
      add_values_then_differentiate(scores, dscores);
    } else if constexpr (Warp::kOnlyScales && kParts == 1) {
      int next_head = head;
      w_.advance(next_head, index);
      start_bias(next_head, index);
      differentiate(scores, dscores, head, step.first);
    }
    if constexpr (Tiles::kWide) {
      end_wide_step(dscores, rows);
    } else {
      end_narrow_step<0>(scores, dscores, rows);
    }
    ++w_.turn;
  }

  // The product comes after whatever computes `zero`.
  FLASH_DEVICE void start_dscores(Scores& dscores, uint32_t zero = 0) const {
    if constexpr (Tiles::kWide) control().dout_ring.wait_until_full(w_.turn, zero);
    w_.template start_scores<Tiles::kValueDim>(dscores, w_.shared.values[w_.key_stage()].tile(),
                                               douts());
  }

  // Weighs the part from the query `kFirst` on, if that is still to do, and starts its dV.
  template <int kFirst>
  FLASH_DEVICE Dscores start_part(const Scores& all_scores, Scores& all_dscores) {
    auto scores = all_scores.template columns<kFirst, kPartQueries>();
    if constexpr (kParts > 1) w_.exponentiate(scores, w_.p.logits.scale, kFirst);
    if constexpr (Tiles::kLags && kFirst == 0) pin(scores);
    if constexpr (kParts > 1 && kFirst == 0) finish_products<0>(all_dscores);
    Dscores dscores{all_dscores.template columns<kFirst, kPartQueries>()};
    if constexpr (kParts > 1) make_dscores(scores, dscores.exact, kFirst);
    HeldOperand<kPartQueries> weights;
    dscores.held.template round<T>(dscores.exact);
    weights.template round<T>(scores);
    w_.start_gradient(dv_, weights, douts(), kFirst);
    return dscores;
  }

  FLASH_DEVICE void store_part(const Dscores& dscores, int first) const {
    auto tile = dscore_tile(w_.turn);  // A corner must lie in the first panel.
    tile.base = tile.panel(first / kPanelColumns).base;
    store_matrix<T>(tile, 16 * w_.warp, first % kPanelColumns, dscores.exact);
  }

  // Takes the part from the query `kFirst` on, and then the later ones. In the last, dV runs while
  // the warpgroups wait for each other, and dK while dQ is added.
  template <int kFirst>
  FLASH_DEVICE void end_narrow_step(const Scores& all_scores, Scores& all_dscores,
                                    const Rows& rows) {
    const Dscores dscores = start_part<kFirst>(all_scores, all_dscores);
    store_part(dscores, kFirst);
    if constexpr (kFirst + kPartQueries < Tiles::kQueries) {
      w_.start_gradient(dk_, dscores.held, queries(), kFirst);
      end_narrow_step<kFirst + kPartQueries>(all_scores, all_dscores, rows);
    } else {
      share_dscores();
      typename Dq::Front front;
      start_dq(front, dq_.front_column());
      w_.start_gradient(dk_, dscores.held, queries(), kFirst);
      dq_.wait(rows, w_.turn);
      finish_products<1>(front);
      dq_.add_front(rows, front);
      finish_products<0>(dk_, dv_);
      control().query_ring.release_thread(w_.turn);
    }
  }

  // Each step leaves its dQ to the next, and the last one's ends the task.
  FLASH_DEVICE void take_lagging_steps() {
    int head = w_.task.first_head, index = 0;
    lagging_step<false>(head, index);
#pragma unroll 1
    while (w_.advance(head, index)) lagging_step<true>(head, index);
    typename Dq::Front front;
    w_.shared.dscore_ring.wait_until_full(w_.turn - 1);
    start_dq(front, dq_.front_column());
    finish_products<0>(front);
    w_.release_keys();
    add_owed_dq(front);
  }

  // A warp arrives at dscore_ring once it has written this step's dS and read the last step's. So
  // one wait says both that the first may be read, and that the second may be overwritten.
  template <bool kOwes>
  FLASH_DEVICE void lagging_step(int head, int index) {
    const int first_query = step_of(index).first;
    Scores scores, dscores;
    control().query_ring.wait_until_full(w_.turn);
    w_.template start_scores<Tiles::kHeadDim>(scores, keys(), queries());
    start_dscores(dscores);
    weigh(scores, dscores, own(), head, first_query);

    const Dscores early = start_part<0>(scores, dscores);
    w_.start_gradient(dk_, early.held, queries());
    if constexpr (kOwes) w_.shared.dscore_ring.wait_until_full(w_.turn - 1);
    store_part(early, 0);

    typename Dq::Front front;
    if constexpr (kOwes) start_dq(front, dq_.front_column());
    const Dscores late = start_part<kPartQueries>(scores, dscores);
    w_.start_gradient(dk_, late.held, queries(), kPartQueries);
    store_part(late, kPartQueries);
    if constexpr (kOwes) finish_products<2>(front);
    ptx::fence_async_proxy();
    ptx::arrive(w_.shared.dscore_ring.full_barrier(0));
    if constexpr (kOwes) add_owed_dq(front);

    owed_head_ = head, owed_query_ = first_query;
    finish_products<0>(dk_, dv_);
    control().query_ring.release_thread(w_.turn++);
  }

  FLASH_DEVICE void add_owed_dq(const typename Dq::Front& front) {
    const Rows rows = rows_of(owed_head_, owed_query_);
    dq_.wait(rows, w_.turn - 1);
    dq_.add_front(rows, front);
    dq_.finish();
  }

  // dK comes first, so that the next queries can arrive in the same tile during dQ.
  FLASH_DEVICE void end_wide_step(const Scores& dscores, const Rows& rows) {
    Held held_dscores;
    held_dscores.template round<T>(dscores);
    w_.start_gradient(dk_, held_dscores, queries());
    control().dout_ring.release(w_.turn);
    store_matrix<T>(dscore_tile(w_.turn), 16 * w_.warp, 0, dscores);
    share_dscores();
    typename Dq::Front front;
    typename Dq::Back back;
    if constexpr (!kScarce) start_dq(front, dq_.front_column());
    finish_products<!kScarce>(dk_);
    control().query_ring.release_thread(w_.turn);
    if constexpr (kScarce) start_dq(front, dq_.front_column());
    start_dq(back, dq_.back_column());
    dq_.wait(rows, w_.turn);
    finish_products<1>(front);
    dq_.add_front(rows, front);
    finish_products<0>(back);
    dq_.add_back(rows, back);
  }

  // dQ sums over the keys of both warpgroups.
  FLASH_DEVICE void share_dscores() const {
    ptx::fence_async_proxy();
    ptx::sync_named(1, 2 * kWarpgroupThreads);
  }

  template <typename Part>
  FLASH_DEVICE void start_dq(Part& part, int column) const {
    start_product<T, Product::kAssign, Tiles::kKeys>(
        part,
        panel_operand<Sum::kDownColumns>(dscore_tile(w_.turn - Tiles::kLags), dq_.group_row()),
        panel_operand<Sum::kDownColumns>(keys(), column));
  }

  // Turns the scores into P, unless that is done in parts. Plain logits leave `dscores` running.
  // Others also turn it into dS, and apply dropout to P.
  FLASH_DEVICE void weigh(Scores& scores, Scores& dscores, const Own& own, int head,
                          int first_query) const {
    const Logits& logits = w_.p.logits;
    if constexpr (Warp::kOnlyScales) {
      finish_products<!kScarce>(scores);
      if constexpr (AnyExtras::kStagesBias) own.stage().add(scores, logits.natural_scale);
      w_.hide(scores, own, head, first_query);
      if constexpr (kParts == 1)
        w_.exponentiate(scores, AnyExtras::kStagesBias ? kLog2E : logits.scale);
    } else {
      const Dropout none{};
      const auto dropout = w_.draw_dropout(none, head, first_query);
      finish_products<0>(scores, dscores);
      dropout.apply(dscores);
      w_.template for_each_term<Scores>(Term::kY, 0,
                                        [&](int i, int j, float y) { dscores(i, j) += y; });
      const auto at = w_.positions(head, first_query);
      if (w_.plan.slope_sums || w_.extras.has_gradients()) {
        add_function_gradients<Warp::kFeatures>(
            w_.plan.slope_sum_of(w_.task.keys, head, w_.task.first_key, Tiles::kKeys, w_.warp),
            scores, dscores, logits, own, at, [&](int, int j) { return w_.term(Term::kX, j); });
      }
      make_logits<Warp::kFeatures>(scores, logits, own, at, 1, [&](int i, int j, float derivative) {
        dscores(i, j) *= derivative;
      });
      w_.hide(scores, own, head, first_query);
      w_.exponentiate(scores, kLog2E);
      dscores.for_each([&](int i, int j, float& x) { x *= scores(i, j); });
      dropout.apply(scores);
    }
    pin(scores);
  }

  // Turns dP into dS, for plain logits. Both may be a part of the step's, from `column` on.
  template <typename Part>
  FLASH_DEVICE void make_dscores(const Part& weights, Part& dscores, int column = 0) const {
    w_.template for_each_term<Part>(Term::kY, column, [&](int i, int j, float y) {
      dscores(i, j) = weights(i, j) * (dscores(i, j) + y);
    });
  }

  // Does that for the whole step, and passes dS on to a staged bias.
  FLASH_DEVICE void differentiate(const Scores& weights, Scores& dscores, int head,
                                  int first_query) const {
    finish_products<0>(dscores);
    make_dscores(weights, dscores);
    if constexpr (AnyExtras::kStagesBias) {
      if (w_.extras.dbias.data) {
        add_bias_gradient(w_.extras.dbias, dscores, w_.task.queries, w_.task.keys.length,
                          {w_.first_key(), head}, first_query);
      }
    }
  }

  // With kScarce, dP starts once P is rounded, and dS is made of that P.
  FLASH_DEVICE void add_values_then_differentiate(const Scores& scores, Scores& dscores) {
    Held weights;
    weights.template round<T>(scores);
    start_dscores(dscores, weights.any_negative());
    w_.start_gradient(dv_, weights, douts());
    finish_products<1>(dscores);
    w_.template for_each_term<Scores>(Term::kY, 0, [&](int i, int j, float y) {
      const float2 pair = ptx::unpack<T>(weights.blocks[j / 4][j % 4 / 2 * 2 + i]);
      dscores(i, j) = (j % 2 ? pair.y : pair.x) * (dscores(i, j) + y);
    });
    finish_products<0>(dv_);
  }

  Warp w_;
  Dq dq_;
  int64_t first_row_;  // The first padded row of the task's sequence, in head 0.
  int owed_head_, owed_query_;
  Accumulator<16, Tiles::kHeadDim> dk_;
  Accumulator<16, Tiles::kValueDim> dv_;
};

}  // namespace flash::hopper
