// How each step's dQ of the Hopper backward pass gets to the sums. The warps that compute hold it.
// One other warp, the adder, does whatever would make them wait for global memory.
#pragma once

#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/sm90/backward_tiles.cuh"

namespace flash::hopper {

// One computing warp's share. Two warpgroups halve 128 queries by rows, and 64 by columns. Each
// then has one of the first two panels as its *front*, and half of any others as its *back*.
template <typename Tiles>
class QueryGradient {
 public:
  static constexpr bool kByRows = Tiles::kQueries == 2 * kWarpgroupRows;
  static_assert(kByRows ? Tiles::kHeadDim == kPanelColumns : Tiles::kQueries == kWarpgroupRows,
                "a product has 64 rows, and a front one panel");
  static constexpr int kBackColumns = greater(Tiles::kHeadDim - 2 * kPanelColumns, 0) / 2;

  using Front = Accumulator<16, kPanelColumns>;
  using Back = Accumulator<16, (kBackColumns > 0 ? kBackColumns : kPanelColumns / 2)>;

  FLASH_DEVICE QueryGradient(const BackwardPlan& plan, typename Tiles::Shared& shared, int warp)
      : plan_(plan), shared_(shared), warp_(warp) {}

  FLASH_DEVICE bool takes_turns() const { return plan_.turns; }

  FLASH_DEVICE int group_row() const { return kByRows ? warp_ / 4 * kWarpgroupRows : 0; }
  FLASH_DEVICE int front_column() const { return kByRows ? 0 : warp_ / 4 * kPanelColumns; }
  FLASH_DEVICE int back_column() const { return 2 * kPanelColumns + warp_ / 4 * kBackColumns; }

  // Waits until the adder lets the dQ of this turn be written.
  FLASH_DEVICE void wait(uint32_t turn) const {
    if (kBulk || takes_turns()) shared_.dq_ring.wait_until_free(turn + !kBulk);
  }

  // Without a back, the second half of the front stands in for it.
  FLASH_DEVICE void add_front(int64_t padded_row, const Front& front) {
    float* const sums = sums_at(padded_row, front_column());
    if constexpr (kBackColumns > 0) {
      write(sums, front);
    } else {
      constexpr int kHalf = Back::kColumns;
      write(sums, front.template columns<0, kHalf>());
      const bool exists = Tiles::kHeadDim % kPanelColumns == 0 || front_column() == 0;
      keep(exists ? sums + 16 * kHalf : nullptr, front.template columns<kHalf, kHalf>());
    }
  }

  FLASH_DEVICE void add_back(int64_t padded_row, const Back& back) {
    keep(sums_at(padded_row, back_column()), back);
  }

  // Completes the last step's additions, if that is still to do. The next step calls this while its
  // first products run.
  FLASH_DEVICE void finish() {
    if (!unfinished_) return;
    unfinished_ = false;
    if constexpr (kBulk) {
      ptx::fence_async_proxy();
    } else if (Tiles::kHeadDim % kPanelColumns == 0 || late_sums_) {
      write(late_sums_, late_);
    }
    if (kBulk || takes_turns()) ptx::arrive(shared_.dq_ring.full_barrier(0));
  }

 private:
  using Sums = GradientSums<Tiles::kHeadDim>;
  static constexpr bool kBulk = Tiles::kAddDqInBulk;

  // The tile in shared memory has the layout of the sums.
  FLASH_DEVICE float* sums_at(int64_t padded_row, int column) const {
    const int row = 16 * (kByRows ? warp_ : warp_ % 4);
    if (kBulk) return &shared_.dq[0].x + Sums::offset(row, column);
    return Sums::at(plan_.dq, 0, padded_row + row, column);
  }

  template <typename Matrix>
  static FLASH_DEVICE void write(float* sums, const Matrix& matrix) {
    kBulk ? Sums::store(sums, matrix) : Sums::add(sums, matrix);
  }

  FLASH_DEVICE void keep(float* sums, const Back& back) {
    unfinished_ = true;
    if constexpr (kBulk) {
      if (sums) write(sums, back);
    } else {
      late_ = back;
      // Adding zero makes a copy. ptxas would otherwise hold up the products that run meanwhile.
      late_.for_each([](int, int, float& x) { x = __fadd_rn(x, 0); });
      pin(late_);
      late_sums_ = sums;
    }
  }

  const BackwardPlan& plan_;
  typename Tiles::Shared& shared_;
  const int warp_;
  bool unfinished_ = false;
  float* late_sums_ = nullptr;
  Back late_{};
};

// The adder's part in one step, whose first query is `query` of `head`. It frees the ring once the
// warps may write: when TMA has read the last step's tile, or else when it is this block's turn.
template <typename Tiles>
FLASH_DEVICE void add_step(const BackwardPlan& plan, typename Tiles::Shared& shared,
                           const BackwardTask& task, int head, int query, uint32_t turn) {
  const bool takes_turns = plan.turns;
  const int64_t padded_row = plan.dq.rows.first(task.queries, head) + query;
  int* const next_tile = plan.turns + padded_row / Tiles::kQueries;
  const int own_tile = task.first_key / Tiles::kKeys;
  if (takes_turns && query < task.previous_end) ptx::wait_for_flag(next_tile, own_tile);
  if constexpr (!Tiles::kAddDqInBulk) shared.dq_ring.release(0);
  shared.dq_ring.wait_until_full(turn);
  if constexpr (Tiles::kAddDqInBulk) {
    if (lane_index() == 0) {
      ptx::add_bytes_to_global(GradientSums<Tiles::kHeadDim>::at(plan.dq, 0, padded_row, 0),
                               ptx::shared_address(shared.dq), sizeof(shared.dq));
      ptx::wait_additions_read();
    }
    shared.dq_ring.release(0);
  }
  if (takes_turns && lane_index() == 0) {
    if constexpr (Tiles::kAddDqInBulk) ptx::wait_additions();
    ptx::set_flag(next_tile, own_tile + 1);
  }
  __syncwarp();
}

}  // namespace flash::hopper
