// The Hopper forward main loop. A step starts two products, the scores of one tile of keys and the
// weighted values of the tile before, and computes the softmax of the first during the second. The
// two tiles may belong to different tasks, so the tensor cores do not pause between tasks.
#pragma once

#include "csrc/attention/core/dropout.cuh"
#include "csrc/attention/core/logits.cuh"
#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/softmax.cuh"
#include "csrc/attention/sm90/forward_tiles.cuh"

namespace flash::hopper {

// One computing warp, through all the tasks of its block.
template <typename T, typename Tiles, bool kCausal, Features kFeatures>
class ForwardWarp {
 public:
  using Shared = typename Tiles::Shared;

  FLASH_DEVICE ForwardWarp(const Params& p, Shared& shared, int warp)
      : p_(p), shared_(shared), warp_(warp) {}

  FLASH_DEVICE void run() {
    if (!next_task()) return;
    if (group() == Tiles::kGroups - 1) pass_turn();
    {
      Scores scores;
      start_scores(scores);
      finish_scores<0>(scores);
      weigh(scores, [](int, float) {});
      hold_weights(scores);
    }
#pragma unroll 1
    while (true) {
#pragma unroll 1
      while (steps_left_ > 0) step_within_task();
      const Results results = finish_task();
      if (!next_task()) {
        start_values();
        finish_values();
        store(results);
        break;
      }
      step_between_tasks(results);
    }
    if (group() == 0) wait_for_turn();  // Takes up the last pass.
  }

 private:
  static constexpr bool kPlain = kFeatures == Features::kPlain;
  using Scores = Accumulator<16, Tiles::kKeys>;
  using Output = Accumulator<16, Tiles::kColumns>;
  using Softmax = OnlineSoftmax<16>;

  // What store() needs of a task.
  struct Results {
    StridedRows<T> out;
    int rows;
    float normalisers[Output::kLaneRows];
  };

  FLASH_DEVICE int group() const { return warp_ / 4; }
  FLASH_DEVICE HeadRows rows() const { return {task_.first_query + 16 * warp_, task_.head}; }
  FLASH_DEVICE Mask mask() const {
    Mask mask = mask_of<kFeatures>(p_, task_.queries.length, task_.keys.length);
    if (kCausal) mask.right = 0;
    return mask;
  }
  FLASH_DEVICE int kv_head() const { return task_.head / p_.group; }

  FLASH_DEVICE bool next_task() {
    if (!shared_.tasks.take(task_, task_turn_)) return false;
    key_ = task_.first_key;
    steps_left_ = task_.steps;
    softmax_ = Softmax();
    if (!kPlain) descale_ = p_.score_descale(task_.queries.batch, kv_head());
    shared_.query_ring.wait_until_full(task_turn_ - 1);
    return true;
  }

  FLASH_DEVICE void step_within_task() {
    Scores scores;
    start_step(scores);
    // The output is still being added to, so it shrinks afterwards.
    float shrink[Output::kLaneRows] = {1, 1};
    bool shrinks = false;
    weigh(scores, [&](int i, float factor) {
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
    start_step(scores);
    weigh(scores, [](int, float) {});
    finish_values(1);
    hold_weights(scores);
    store(finished);
    out_ = {};
    __syncwarp();  // Lets ptxas prove that the loop is convergent, and use uniform registers in it.
  }

  // Returns with the scores finished and the values started.
  FLASH_DEVICE void start_step(Scores& scores) {
    wait_for_turn();
    start_scores(scores);
    start_values();
    pass_turn();
    finish_scores<1>(scores);
  }

  FLASH_DEVICE void start_scores(Scores& scores) {
    shared_.key_ring.wait_until_full(key_turn_);
    const auto queries = shared_.queries[shared_.query_ring.stage(task_turn_ - 1)].tile();
    const auto keys = shared_.keys[shared_.key_ring.stage(key_turn_)].tile();
    start_product<T, Product::kAssign, Tiles::kHeadDim>(
        scores, panel_operand<Sum::kAlongRows>(queries, group() * kWarpgroupRows),
        panel_operand<Sum::kAlongRows>(keys, 0));
  }

  template <int kPending>
  FLASH_DEVICE void finish_scores(Scores& scores) {
    finish_products<kPending>(scores);
    shared_.key_ring.release(key_turn_++);
    if (--steps_left_ == 0) shared_.query_ring.release(task_turn_ - 1);
  }

  FLASH_DEVICE void start_values() {
    const auto tile = shared_.values[shared_.value_ring.stage(key_turn_ - 1)].tile();
    start_product<T, Product::kAdd, Tiles::kKeys>(out_, weights_,
                                                  panel_operand<Sum::kDownColumns>(tile, 0));
  }

  // `later_scores` tiles of scores were finished since the values were started.
  FLASH_DEVICE void finish_values(int later_scores = 0) {
    finish_products<0>(out_);
    shared_.value_ring.release(key_turn_ - 1 - later_scores);
  }

  template <typename Shrink>
  FLASH_DEVICE void weigh(Scores& scores, Shrink shrink) {
    const int batch = task_.queries.batch;
    const float factor =
        mask_scores<kFeatures>(scores, p_.logits, mask(), batch, rows(), key_, descale_);
    softmax_.update(scores, factor, shrink);
    key_ += Tiles::kKeys;
    // The next step needs these values. Making this wait depend on the weights keeps ptxas from
    // moving the exponentials below the wait for the running product, which they should overlap.
    shared_.value_ring.wait_until_full(key_turn_ - 1, softmax_.zero_after_weights());
  }

  FLASH_DEVICE void hold_weights(const Scores& scores) {
    weights_.template round<T>(scores);
    if constexpr (kFeatures == Features::kDropout) {
      drop_weights(weights_.blocks, p_.dropout, task_.queries.batch, task_.head, rows().first,
                   key_ - Tiles::kKeys);
      weights_.pin();
    }
  }

  // Writes the log-sum-exp, if it is wanted.
  FLASH_DEVICE Results finish_task() const {
    Results results{rows().template of<T>(p_.out, task_.queries), task_.end_query - rows().first};
    const float sink = p_.sink(task_.queries.batch, task_.head);
    const float scale = kPlain ? 1 : p_.output_scale(task_.queries.batch, kv_head());
#pragma unroll
    for (int i = 0; i < Output::kLaneRows; ++i) {
      const RowTotal total = softmax_.total(i, sink);
      results.normalisers[i] = total.normaliser * scale;
      if (p_.lse.data && Output::row(i) < results.rows && Output::first_column() == 0) {
        *rows().template of<float>(p_.lse, task_.queries).at(Output::row(i), 0) = total.lse * kLn2;
      }
    }
    return results;
  }

  FLASH_DEVICE void store(const Results& results) {
#pragma unroll
    for (int i = 0; i < Output::kLaneRows; ++i) out_.scale_row(i, results.normalisers[i]);
    store_rows<T>(results.out, results.rows, p_.value_dim, out_);
  }

  // While one warpgroup has the tensor cores, the others compute their softmax.
  FLASH_DEVICE void wait_for_turn() const {
    if (Tiles::kTakeTurns) ptx::sync_named(1 + group(), 2 * kWarpgroupThreads);
  }

  FLASH_DEVICE void pass_turn() const {
    const int next = group() == Tiles::kGroups - 1 ? 0 : group() + 1;
    if (Tiles::kTakeTurns) ptx::arrive_named(1 + next, 2 * kWarpgroupThreads);
  }

  const Params& p_;
  Shared& shared_;
  const int warp_;
  uint32_t task_turn_ = 0;
  uint32_t key_turn_ = 0;

  ForwardTask task_;
  int key_;
  int steps_left_;
  float descale_ = 1;
  Softmax softmax_;
  HeldOperand<Tiles::kKeys> weights_;
  Output out_{};
};

}  // namespace flash::hopper
