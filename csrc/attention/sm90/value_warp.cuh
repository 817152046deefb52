// The main loop of the sweep for dV. A step starts S^T = K Q^T for one tile of queries and
// dV += P^T dO for the tile before, and makes the weights of the first during the second.
#pragma once

#include "csrc/attention/sm90/sweep_warp.cuh"

namespace flash::hopper {

// One computing warp, through all the tasks of its block.
template <typename T, typename Tiles, bool kPlain, typename AnyExtras>
class ValueWarp {
 public:
  FLASH_DEVICE ValueWarp(const BackwardParams& p, const BackwardPlan& plan,
                         typename Tiles::Shared& shared, int warp, const AnyExtras& extras)
      : w_{p, plan, extras, shared, warp} {}

  FLASH_DEVICE void run() {
#pragma unroll 1
    while (w_.next_task()) {
      dv_ = {};
      if (w_.task.head_steps > 0) {
        sweep();
      } else {
        w_.release_keys();
      }
      w_.store(dv_, 1, w_.p.dv, w_.p.value_dim, w_.plan.dv);
    }
  }

 private:
  using Warp = SweepWarp<T, Tiles, kPlain, AnyExtras>;
  using Scores = typename Warp::Scores;
  static_assert(!AnyExtras::kStagesBias, "there is no room for a bias beside these tiles");

  FLASH_DEVICE void sweep() {
    int head = w_.task.first_head, index = 0;
    step<true>(head, index);
#pragma unroll 1
    while (w_.advance(head, index)) step<false>(head, index);
    w_.release_keys();
    start_values();
    finish_values();
  }

  template <bool kFirst>
  FLASH_DEVICE void step(int head, int index) {
    auto& shared = w_.shared;
    const Step step = w_.step_of(index, false);
    typename Warp::Own own{w_.extras};
    Scores scores;
    shared.control.query_ring.wait_until_full(w_.turn);
    w_.template start_scores<Tiles::kHeadDim>(scores, shared.keys[w_.key_stage()].tile(),
                                              shared.queries[w_.stage()].tile());
    if constexpr (!kFirst) start_values();
    w_.load_bits(own, step);
    const Dropout none{};
    const auto dropout = w_.draw_dropout(none, head, step.first);
    finish_products<!kFirst>(scores);
    if constexpr (!Warp::kOnlyScales) {
      make_logits<Warp::kFeatures>(scores, w_.p.logits, own, w_.positions(head, step.first), 1,
                                   [](int, int, float) {});
    }
    w_.hide(scores, own, head, step.first);
    w_.exponentiate(scores, Warp::kOnlyScales ? w_.p.logits.scale : kLog2E);
    dropout.apply(scores);
    pin(scores);
    ptx::fence_async_proxy();  // The terms must have been read before TMA replaces them.
    shared.control.query_ring.release_thread(w_.turn);
    if constexpr (!kFirst) finish_values();
    weights_.template round<T>(scores);
    ++w_.turn;
  }

  // These two are for the step before the current one.
  FLASH_DEVICE void start_values() {
    const auto& ring = w_.shared.control.dout_ring;
    ring.wait_until_full(w_.turn - 1);
    w_.start_gradient(dv_, weights_, w_.shared.douts[ring.stage(w_.turn - 1)].tile());
  }

  FLASH_DEVICE void finish_values() {
    finish_products<0>(dv_);
    w_.shared.control.dout_ring.release(w_.turn - 1);
  }

  Warp w_;
  typename Warp::Held weights_;
  Accumulator<16, Tiles::kValueDim> dv_;
};

}  // namespace flash::hopper
