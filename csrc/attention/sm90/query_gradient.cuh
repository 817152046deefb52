// How one warp of the Hopper backward pass adds its share of each step's dQ to the sums.
#pragma once

#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/sm90/backward_tiles.cuh"

namespace flash::hopper {

// `kOrdered` says that the plan may have turns.
template <typename Tiles, bool kOrdered>
class QueryGradient {
 public:
  using Halves = typename Tiles::QueryHalves;
  using Part = typename Halves::Part;

  FLASH_DEVICE QueryGradient(const BackwardPlan& plan, typename Tiles::Shared& shared, int warp)
      : plan_(plan), shared_(shared), warp_(warp) {}

  FLASH_DEVICE bool takes_turns() const { return kOrdered && plan_.turns; }

  // Comes before the barrier that precedes add().
  FLASH_DEVICE void free_stage() const {
    if (Tiles::kAddDqInBulk) ptx::wait_additions_read();  // The barrier tells the other lanes.
  }

  // Passes on the turn of the last step, and waits for that of the tile at `padded_row`.
  FLASH_DEVICE void take_turn(const BackwardTask& task, int query, int64_t padded_row) {
    if (!takes_turns()) return;
    pass_turn(task);
    turn_ = plan_.turns + padded_row / Tiles::kQueries * kTileTurns + warp_;
    if (query < task.previous_end) ptx::wait_for_flag(turn_, task.first_key / Tiles::kKeys);
  }

  FLASH_DEVICE void add(int64_t padded_row, const Part& dq) {
    float* sums =
        Sums::at(plan_.dq, 0, padded_row + Halves::warp_row(warp_), Halves::column(warp_));
    if constexpr (Tiles::kAddDqInBulk) {
      Sums::store(&shared_.dq[warp_][0].x, dq);
      static_assert(Tiles::kLateColumns == Part::kColumns, "TMA adds all of a warp's share");
      late_sums_ = sums;
    } else {
      constexpr int kEarly = Part::kColumns - Tiles::kLateColumns;
      Sums::add(sums, dq.template columns<0, kEarly>());
      late_ = dq.template columns<kEarly, Tiles::kLateColumns>();
      // Adding zero makes a copy. ptxas would otherwise hold up the products that run meanwhile.
      late_.for_each([](int, int, float& x) { x = __fadd_rn(x, 0); });
      pin(late_);
      late_sums_ = sums + 16 * kEarly;
    }
  }

  FLASH_DEVICE void add_late_columns() {
    if (!late_sums_) return;
    Tiles::kAddDqInBulk ? add_staged(late_sums_) : Sums::add(late_sums_, late_);
    late_sums_ = nullptr;
  }

  FLASH_DEVICE void end_task(const BackwardTask& task) {
    add_late_columns();
    if (takes_turns()) pass_turn(task);
    turn_ = nullptr;
  }

  // TMA must not read shared memory after the block has ended.
  FLASH_DEVICE void end_block() const { free_stage(); }

 private:
  using Sums = GradientSums<Tiles::kHeadDim>;
  static_assert(Tiles::Block::kComputeWarps <= kTileTurns, "each warp takes its own turns");

  FLASH_DEVICE void add_staged(float* sums) const {
    const auto& staged = shared_.dq[warp_];
    ptx::fence_async_proxy();
    ptx::sync_named(2 + warp_, 32);  // compute-sanitizer does not see a __syncwarp() here.
    if (ptx::elect_one()) {
      ptx::add_bytes_to_global(sums, ptx::shared_address(staged), sizeof(staged));
    }
  }

  FLASH_DEVICE void pass_turn(const BackwardTask& task) const {
    if (!turn_) return;
    if (Tiles::kAddDqInBulk) ptx::wait_additions();
    __syncwarp();
    if (ptx::elect_one()) ptx::set_flag(turn_, task.first_key / Tiles::kKeys + 1);
  }

  const BackwardPlan& plan_;
  typename Tiles::Shared& shared_;
  const int warp_;
  int* turn_ = nullptr;
  float* late_sums_ = nullptr;
  Accumulator<16, Tiles::kLateColumns> late_{};
};

}  // namespace flash::hopper
