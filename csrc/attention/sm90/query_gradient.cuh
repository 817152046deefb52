// How each step's dQ of the Hopper backward pass gets to the sums, or ends them: see BackwardPlan.
// The warps that compute hold it. One other warp, the adder, does what would make them wait for
// global memory.
#pragma once

#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/sm90/backward_tiles.cuh"

namespace flash::hopper {

// One computing warp's share. Two warpgroups halve 128 queries by rows, and 64 by columns. Each
// then has one of the first two panels as its *front*, and half of any others as its *back*.
template <typename T, typename Tiles>
class QueryGradient {
 public:
  static constexpr bool kByRows = Tiles::kQueries == 2 * kWarpgroupRows;
  static_assert(Tiles::kQueries == (Tiles::kHeadDim == kPanelColumns ? 2 : 1) * kWarpgroupRows,
                "a product has 64 rows, and a front one panel");
  static constexpr int kBackColumns = greater(Tiles::kHeadDim - 2 * kPanelColumns, 0) / 2;

  // Without a back, the front's columns from here on stand in for it. The second front lacks them
  // if its panel is not whole.
  static constexpr int kCut = Tiles::kHeadDim == kPanelColumns + 16 ? 16 : kPanelColumns / 2;

  using Front = Accumulator<16, kPanelColumns>;
  using Back = Accumulator<16, (kBackColumns > 0 ? kBackColumns : kPanelColumns - kCut)>;

  // The queries of a step.
  struct Rows {
    const BackwardTask& task;
    int head, first;
    int64_t first_padded;
  };

  FLASH_DEVICE QueryGradient(const BackwardParams& p, const BackwardPlan& plan,
                             typename Tiles::Shared& shared, int warp)
      : p_(p), plan_(plan), shared_(shared), warp_(warp) {}

  FLASH_DEVICE int group_row() const { return kByRows ? warp_ / 4 * kWarpgroupRows : 0; }
  FLASH_DEVICE int front_column() const { return kByRows ? 0 : warp_ / 4 * kPanelColumns; }
  FLASH_DEVICE int back_column() const { return 2 * kPanelColumns + warp_ / 4 * kBackColumns; }

  // Waits until the adder lets the sums of this turn be written, or read.
  FLASH_DEVICE void wait(const Rows& rows, uint32_t turn) const {
    if (kBulk) shared_.dq_ring.wait_until_free(turn);
    if (plan_.turns && (!kBulk || rows.task.ends_sums(rows.first))) {
      shared_.turn_ring.wait_until_full(turn);
    }
  }

  FLASH_DEVICE void add_front(const Rows& rows, const Front& front) {
    const auto left = front.template columns<0, kCut>();
    const auto right = front.template columns<kCut, kPanelColumns - kCut>();
    const int column = front_column();
    const bool is_whole = Tiles::kHeadDim >= 2 * kPanelColumns || column == 0;
    unfinished_ = true;
    if (rows.task.ends_sums(rows.first)) {
      if constexpr (kBulk || Tiles::kWide || Tiles::kHeadDim % kPanelColumns != 0) {
        end(rows, column, left);
        if (is_whole) end(rows, column + kCut, right);
      } else {
        end(rows, column, front);  // All its loads are on their way at once.
      }
    } else if constexpr (kBackColumns > 0) {
      add(rows, column, front);
    } else {
      add(rows, column, left);
      if (is_whole) add_late(rows, column + kCut, right);
    }
    if constexpr (kBackColumns == 0) keep(right);
  }

  FLASH_DEVICE void add_back(const Rows& rows, const Back& back) {
    rows.task.ends_sums(rows.first) ? end(rows, back_column(), back)
                                    : add_late(rows, back_column(), back);
    keep(back);
  }

  // Completes the last step's additions, if that is still to do.
  FLASH_DEVICE void finish() {
    if (!unfinished_) return;
    unfinished_ = false;
    if constexpr (kBulk) {
      ptx::fence_async_proxy();
    } else if (kLate && late_sums_) {
      Sums::add(late_sums_, late_);
      late_sums_ = nullptr;
    }
    if (kBulk || plan_.turns) ptx::arrive(shared_.dq_ring.full_barrier(0));
  }

 private:
  using Sums = GradientSums<Tiles::kHeadDim>;
  static constexpr bool kBulk = Tiles::kAddDqInBulk;
  static constexpr bool kLate = !kBulk && !Tiles::kLags;  // Whether finish() adds the back.

  FLASH_DEVICE int warp_row() const { return 16 * (kByRows ? warp_ : warp_ % 4); }

  // The tile in shared memory has the layout of the sums.
  FLASH_DEVICE float* sums_at(const Rows& rows, int column) const {
    if (kBulk) return &shared_.dq[0].x + Sums::offset(warp_row(), column);
    return Sums::at(plan_.dq, 0, rows.first_padded + warp_row(), column);
  }

  template <typename Matrix>
  FLASH_DEVICE void add(const Rows& rows, int column, const Matrix& matrix) const {
    float* const sums = sums_at(rows, column);
    kBulk || rows.task.starts_sums(rows.first) ? Sums::store(sums, matrix)
                                               : Sums::add(sums, matrix);
  }

  // The step must also keep() `back`.
  FLASH_DEVICE void add_late(const Rows& rows, int column, const Back& back) {
    if (!kLate || rows.task.starts_sums(rows.first)) return add(rows, column, back);
    late_sums_ = sums_at(rows, column);
  }

  // Every step does this, even if it adds nothing late, so that the registers are free until here.
  FLASH_DEVICE void keep(const Back& back) {
    if constexpr (kLate) {
      late_ = back;
      // Adding zero makes a copy. ptxas would otherwise hold up the products that run meanwhile.
      late_.for_each([](int, int, float& x) { x = __fadd_rn(x, 0); });
      pin(late_);
    }
  }

  template <typename Matrix>
  FLASH_DEVICE void end(const Rows& rows, int column, const Matrix& own) const {
    Matrix total{};
    if (!rows.task.starts_sums(rows.first)) Sums::load(sums_at(rows, column), total);
    total.for_each([&](int i, int j, float& x) { x = (x + own(i, j)) * p_.logits.natural_scale; });
    const Span queries = rows.task.queries;
    const int first = rows.first + warp_row();
    store_rows<T>(StridedRows<T>{queries.at<T>(p_.dq, first, rows.head) + column, p_.dq.row_stride},
                  queries.length - first, lesser(p_.head_dim - column, Matrix::kColumns), total);
  }

  const BackwardParams& p_;
  const BackwardPlan& plan_;
  typename Tiles::Shared& shared_;
  const int warp_;
  bool unfinished_ = false;
  float* late_sums_ = nullptr;
  Back late_{};
};

// The adder. Its first lane does the copies and the counting.
template <typename Tiles>
class Adder {
 public:
  FLASH_DEVICE Adder(const BackwardParams& p, const BackwardPlan& plan,
                     typename Tiles::Shared& shared)
      : p_(p), plan_(plan), shared_(shared) {}

  // The step's first query is `query` of `head`.
  FLASH_DEVICE void step(const BackwardTask& task, int head, int query, uint32_t turn) {
    const uint32_t tile = (plan_.dq.rows.first(task.queries, head) + query) / Tiles::kQueries;
    const bool starts = task.starts_sums(query), ends = task.ends_sums(query);
    if (plan_.turns) {
      const int own = task.first_key / Tiles::kKeys;
      wait_for_turn(tile, starts ? 0 : ends || p_.deterministic ? own : 1);
      offer_sums(tile, ends && !starts);
      // Each phase of a barrier needs a waiter, and in bulk the other warps skip most.
      if constexpr (kBulk) shared_.turn_ring.wait_until_full(turn);
      uncounted_tile_ = tile;
      uncounted_ = ends ? 0 : starts ? own + 1 : 1;
    }
    shared_.dq_ring.wait_until_full(turn);
    if constexpr (kBulk) {
      if (!ends && lane_index() == 0) {
        const uint32_t from = ptx::shared_address(shared_.dq);
        starts ? ptx::copy_bytes_to_global(sums(tile), from, kBytes)
               : ptx::add_bytes_to_global(sums(tile), from, kBytes);
        ptx::wait_additions_read();
      }
      shared_.dq_ring.release(0);
    }
    if (ends && !starts) {  // Nothing reads these sums again.
#pragma unroll 1
      for (int line = lane_index(); line < kBytes / 128; line += 32) {
        ptx::discard_line(sums(tile) + 32 * line);
      }
    }
  }

  FLASH_DEVICE void end() {
    count();
    if (kBulk && plan_.turns && lane_index() == 0) shared_.counts.send(counted_, 0, 0);
  }

 private:
  static constexpr bool kBulk = Tiles::kAddDqInBulk;
  static constexpr int kBytes = Tiles::kQueries * Tiles::kHeadDim * sizeof(float);

  FLASH_DEVICE float* sums(uint32_t tile) const {
    return plan_.dq.data + int64_t{tile} * (kBytes / sizeof(float));
  }

  // Tells other blocks of the last step's addition.
  FLASH_DEVICE void count() {
    if (uncounted_ > 0 && lane_index() == 0) {
      if constexpr (kBulk) {
        ptx::wait_additions();
        shared_.counts.send(counted_++, uncounted_tile_, uncounted_);
      } else {
        ptx::add_to_flag(plan_.turns + uncounted_tile_, uncounted_);
      }
    }
    __syncwarp();
  }

  // The first look passes the time until the last step's addition is complete.
  FLASH_DEVICE void wait_for_turn(uint32_t tile, int turn) {
    const bool early = turn > 0 && (!kBulk || ptx::read_flag(plan_.turns + tile) < turn);
    count();
    if (early) ptx::wait_for_flag(plan_.turns + tile, turn);
    if (kBulk && turn > 0) ptx::fence_async_proxy_global();
  }

  FLASH_DEVICE void offer_sums(uint32_t tile, bool are_read) const {
    const uint32_t barrier = shared_.turn_ring.full_barrier(0);
    if (lane_index() != 0) return;
    if (!kBulk || !are_read) return ptx::arrive(barrier);
    ptx::arrive_expecting(barrier, kBytes);
    ptx::copy_bytes(ptx::shared_address(shared_.dq), sums(tile), kBytes, barrier);
  }

  const BackwardParams& p_;
  const BackwardPlan& plan_;
  typename Tiles::Shared& shared_;
  uint32_t counted_ = 0, uncounted_tile_ = 0;
  int uncounted_ = 0;
};

}  // namespace flash::hopper
