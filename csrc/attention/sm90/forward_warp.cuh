// The Hopper forward main loop. A step starts two products, the scores of one tile of keys and the
// weighted values of the tile before, and computes the softmax of the first during the second. The
// two tiles may belong to different tasks, so the tensor cores do not pause between tasks.
#pragma once

#include "csrc/attention/core/dropout.cuh"
#include "csrc/attention/core/logits.cuh"
#include "csrc/attention/sm90/forward_tiles.cuh"

namespace flash::hopper {

// One computing warp, through all the tasks of its block. The values, and so the weights, have the
// type `Value`.
template <typename T, typename Tiles, Features kFeatures, typename Value = T,
          typename AnyExtras = NoExtras>
class ForwardWarp {
 public:
  using Shared = typename Tiles::Shared;

  FLASH_DEVICE ForwardWarp(const Params& p, Shared& shared, int warp, const AnyExtras& extras = {})
      : p_(p), shared_(shared), warp_(warp), own_{extras, bias_stage<Shared, Scores>(warp)} {}

  FLASH_DEVICE void run() {
    clear_gaps<typename Tiles::Block>(p_, warp_);
    if constexpr (Tiles::kOverlaps) {
      run_overlapped();
    } else {
#pragma unroll 1
      while (next_task()) run_task();
    }
  }

 private:
  static constexpr bool kPlain = kFeatures == Features::kPlain;
  using Scores = Accumulator<16, Tiles::kKeys>;
  using Output = Accumulator<16, Tiles::kColumns>;
  using Softmax = OnlineSoftmax<16>;
  using Results = TaskResults<T>;
  using Own = WarpExtras<T, AnyExtras, Scores>;

  FLASH_DEVICE void run_overlapped() {
    if (!next_task()) return;
    turns().begin();
    {
      Scores scores;
      start_scores(scores);
      finish_scores<0, true>(scores);
      weigh<true>(scores, [](int, float) {});
      hold_weights(scores);
    }
#pragma unroll 1
    while (true) {
#pragma unroll 1
      while (steps_left_ > 0) step_within_task();
      const Results results = end_softmax();
      if (!next_task()) {
        start_values();
        finish_values();
        results.store(p_, out_);
        break;
      }
      step_between_tasks(results);
    }
    turns().end();
  }

  // One thing after another. The other block of the multiprocessor fills the pauses.
  FLASH_DEVICE void run_task() {
    out_ = {};
#pragma unroll 1
    do {
      Scores scores;
      start_scores(scores);
      finish_scores<0, false>(scores);
      weigh<false>(scores, [&](int i, float factor) { out_.scale_row(i, factor); });
      hold_weights(scores);
      start_values();
      finish_values();
    } while (steps_left_ > 0);
    end_softmax().store(p_, out_);
    __syncwarp();  // As in step_between_tasks().
  }

  FLASH_DEVICE Results end_softmax() const {
    return {p_, task_, warp_, softmax_,
            kPlain ? 1 : p_.output_scale(task_.queries.batch, task_.kv_head)};
  }

  FLASH_DEVICE int group() const { return warp_ / 4; }
  FLASH_DEVICE HeadRows rows() const { return task_.rows(warp_); }
  FLASH_DEVICE auto query_tile() const {
    return shared_.queries[shared_.query_ring.stage(task_turn_ - 1)].tile();
  }

  // While one warpgroup has the tensor cores, the others compute their softmax.
  FLASH_DEVICE auto turns() const { return Turns<Tiles::kGroups>{group()}; }

  FLASH_DEVICE bool next_task() {
    if (!shared_.tasks.take(task_, task_turn_)) return false;
    key_ = task_.first_key;
    look_ahead();
    steps_left_ = task_.steps;
    softmax_ = Softmax();
    if (!kPlain) descale_ = p_.score_descale(task_.queries.batch, task_.kv_head);
    shared_.query_ring.wait_until_full(task_turn_ - 1);
    if constexpr (Tiles::kHoldQueries) queries_.load(query_tile(), 16 * warp_);
    return true;
  }

  // Finds the step at the place `key_`, and starts to load its mask and its bias.
  FLASH_DEVICE void look_ahead() {
    if constexpr (AnyExtras::kMasked) {
      const Step step = step_at(own_.extras, task_.list, key_);
      next_key_ = step.first;
      own_.bits.load(own_.extras.mask, step.tile, RowsAre::kQueries, rows().first, step.first);
      if constexpr (AnyExtras::kStagesBias) {
        own_.stage().start(own_.extras.bias, p_, task_.queries.batch, task_.head, rows().first,
                           step.first);
      }
    }
  }

  FLASH_DEVICE void step_within_task() {
    Scores scores;
    start_step<false>(scores);
    // The output is still being added to, so it shrinks afterwards.
    float shrink[Output::kLaneRows] = {1, 1};
    bool shrinks = false;
    weigh<false>(scores, [&](int i, float factor) {
      shrink[i] = factor;
      shrinks = true;
    });
    finish_values(1);
    if (shrinks) {
#pragma unroll
      for (int i = 0; i < Output::kLaneRows; ++i) out_.scale_row(i, shrink[i]);
    }
    hold_weights(scores);
  }

  FLASH_DEVICE void step_between_tasks(const Results& finished) {
    Scores scores;
    start_step<true>(scores);
    weigh<true>(scores, [](int, float) {});
    finish_values(1);
    hold_weights(scores);
    finished.store(p_, out_);
    out_ = {};
    __syncwarp();  // Lets ptxas prove that the loop is convergent, and use uniform registers in it.
  }

  // Returns with the scores finished and the values started.
  template <bool kFirst>
  FLASH_DEVICE void start_step(Scores& scores) {
    turns().wait();
    start_scores(scores);
    start_values();
    turns().pass();
    finish_scores<1, kFirst>(scores);
  }

  FLASH_DEVICE void start_scores(Scores& scores) {
    shared_.key_ring.wait_until_full(key_turn_);
    const auto start = [&](const auto& queries) {
      const auto keys = shared_.keys[shared_.key_ring.stage(key_turn_)].tile();
      start_product<T, Product::kAssign, Tiles::kHeadDim>(scores, queries,
                                                          panel_operand<Sum::kAlongRows>(keys, 0));
    };
    if constexpr (Tiles::kHoldQueries) {
      start(queries_);
    } else {
      start(panel_operand<Sum::kAlongRows>(query_tile(), group() * kWarpgroupRows));
    }
  }

  template <int kPending, bool kFirst>
  FLASH_DEVICE void finish_scores(Scores& scores) {
    finish_products<kPending>(scores);
    shared_.key_ring.release(key_turn_++);
    // Only now are the queries sure to be in the registers. An arrival can overtake an ldmatrix.
    if (Tiles::kHoldQueries && kFirst) shared_.query_ring.release_thread(task_turn_ - 1);
    if (--steps_left_ == 0 && !Tiles::kHoldQueries) shared_.query_ring.release(task_turn_ - 1);
  }

  FLASH_DEVICE void start_values() {
    const auto tile = shared_.values[shared_.value_ring.stage(key_turn_ - 1)].tile();
    start_product<Value, Product::kAdd, Tiles::kKeys>(out_, weights_,
                                                      panel_operand<Sum::kDownColumns>(tile, 0));
  }

  // `later_scores` tiles of scores were finished since the values were started.
  FLASH_DEVICE void finish_values(int later_scores = 0) {
    finish_products<0>(out_);
    shared_.value_ring.release(key_turn_ - 1 - later_scores);
  }

  template <bool kFirst, typename Shrink>
  FLASH_DEVICE void weigh(Scores& scores, Shrink shrink) {
    const Mask mask = mask_of<kFeatures>(p_, task_.queries.length, task_.keys.length);
    weighed_key_ = AnyExtras::kMasked ? next_key_ : key_;
    const float factor = mask_scores<kFeatures>(scores, p_.logits, mask, task_.queries.batch,
                                                rows(), weighed_key_, descale_, own_);
    key_ += Tiles::kKeys;
    if (AnyExtras::kMasked && steps_left_ > 0) look_ahead();
    softmax_.template update<kFirst>(scores, factor, shrink);
    // The next step needs these values. Making this wait depend on the weights keeps ptxas from
    // moving the exponentials below the wait for the running product, which they should overlap.
    shared_.value_ring.wait_until_full(key_turn_ - 1,
                                       Tiles::kOverlaps ? softmax_.zero_after_weights() : 0);
  }

  FLASH_DEVICE void hold_weights(const Scores& scores) {
    weights_.template round<Value>(scores);
    if constexpr (kFeatures == Features::kDropout) {
      drop_weights(weights_.blocks, p_.dropout, task_.queries.batch, task_.head, rows().first,
                   weighed_key_);
      weights_.pin();
    }
  }

  const Params& p_;
  Shared& shared_;
  const int warp_;
  Own own_;
  uint32_t task_turn_ = 0;
  uint32_t key_turn_ = 0;

  ForwardTask task_;
  int key_;  // The place of the next step.
  int next_key_, weighed_key_;
  int steps_left_;
  float descale_ = 1;
  Softmax softmax_;
  HeldOperand<Tiles::kHeadDim> queries_;
  HeldOperand<Tiles::kKeys> weights_;
  Output out_{};
};

}  // namespace flash::hopper
