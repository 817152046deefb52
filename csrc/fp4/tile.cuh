// How a block reads 128 x 128 elements of the matrix to quantise, four runs to a thread.
#pragma once

#include "csrc/common/ptx.cuh"
#include "csrc/fp4/geometry.h"
#include "csrc/fp4/pairs.cuh"

namespace flash::fp4 {

inline constexpr int kThreadRuns = 4;

// Rows and columns are those of the quantised matrix. Eight neighbouring threads hold one row.
// Elements outside the matrix are zero.
template <typename T, bool kTransform, bool kTranspose>
class InputTile {
 public:
  static constexpr bool kIsBf16 = T::kIsBf16;

  // The whole block calls this, once.
  FLASH_DEVICE InputTile(const Params& p, uint32_t number) {
    const uint32_t across = ceil_div(p.columns, kTile);
    first_row_ = number / across * kTile;
    first_column_ = number % across * kTile;
    if constexpr (kTranspose) {
      load_transposed(p);
    } else {
#pragma unroll
      for (int i = 0; i < 2 * kThreadRuns; ++i) {
        chunks_[i] = load_chunk(p, row(i / 2), column() + i % 2 * 8, p.rows, p.columns);
      }
    }
  }

  FLASH_DEVICE int row(int index) const {
    return first_row_ + threadIdx.x / 8 * 2 + index % 2 + index / 2 * (kTile / 2);
  }

  FLASH_DEVICE int column() const { return first_column_ + threadIdx.x % 8 * kRun; }

  FLASH_DEVICE Run run(int index) const {
    Run run;
    const auto* words = reinterpret_cast<const uint32_t*>(chunks_);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const float2 pair =
          ptx::unpack<T>(words[kTranspose ? index / 2 * kRun + i : (index * kRun + i) / 2]);
      run.x[i] = (kTranspose ? index : i) % 2 ? pair.y : pair.x;
    }
    if constexpr (kTransform) {
      run.transform();
#pragma unroll
      for (int i = 0; i < kRun; i += 2) {
        const float2 pair = ptx::unpack<T>(ptx::pack<T>(run.x[i], run.x[i + 1]));
        run.x[i] = pair.x;
        run.x[i + 1] = pair.y;
      }
    }
    return run;
  }

  FLASH_DEVICE PairedRun paired_run(int index) const {
    PairedRun paired;
    const auto* words = reinterpret_cast<const uint32_t*>(chunks_);
    const Run floats = run(index);
#pragma unroll
    for (int i = 0; i < kRun; i += 2) {
      paired.pairs[i / 2] = kTransform || kTranspose ? ptx::pack<T>(floats.x[i], floats.x[i + 1])
                                                     : words[(index * kRun + i) / 2];
    }
    return paired;
  }

 private:
  // Eight elements of a row of the matrix as it is stored, which has `rows` x `columns`.
  static FLASH_DEVICE uint4 load_chunk(const Params& p, int row, int column, int rows,
                                       int columns) {
    if (row >= rows || column >= columns) return {};
    return __ldg(reinterpret_cast<const uint4*>(element(p, row, column)));
  }

  // The same, if a row may start or end anywhere.
  static FLASH_DEVICE uint4 gather_chunk(const Params& p, int row, int column, int rows,
                                         int columns) {
    const auto one = [&](int i) -> uint32_t {
      return row < rows && column + i < columns ? __ldg(element(p, row, column + i)) : 0;
    };
    const auto two = [&](int i) { return one(i) | one(i + 1) << 16; };
    return {two(0), two(2), two(4), two(6)};
  }

  static FLASH_DEVICE const uint16_t* element(const Params& p, int row, int column) {
    return static_cast<const uint16_t*>(p.matrix) + (row * p.matrix_stride + column);
  }

  // Reads along the stored rows, and turns the tile in shared memory. There the chunks of a row are
  // permuted by its run, so that the eight runs that a warp reads lie in different banks.
  FLASH_DEVICE void load_transposed(const Params& p) {
    constexpr int kChunks = kTile / 8;
    static_assert(kTileThreads / kChunks == kRun, "the block copies one run's rows at a time");
    __shared__ uint4 tile[kTile][kChunks];
    const int down = threadIdx.x / kChunks;
    const int chunk = threadIdx.x % kChunks;
    const auto copy = [&](auto load, int run) {
      return load(p, first_column_ + run * kRun + down, first_row_ + 8 * chunk, p.columns, p.rows);
    };
    if ((reinterpret_cast<uintptr_t>(p.matrix) / 2 | p.matrix_stride | p.rows) % 8 == 0) {
#pragma unroll
      for (int run = 0; run < kTile / kRun; ++run) chunks_[run] = copy(load_chunk, run);
#pragma unroll
      for (int run = 0; run < kTile / kRun; ++run)
        tile[run * kRun + down][chunk ^ run] = chunks_[run];
    } else {
#pragma unroll 1
      for (int run = 0; run < kTile / kRun; ++run) {
        tile[run * kRun + down][chunk ^ run] = copy(gather_chunk, run);
      }
    }
    __syncthreads();

    auto* words = reinterpret_cast<uint32_t*>(chunks_);
    const int run = threadIdx.x % 8;
#pragma unroll
    for (int i = 0; i < 2 * kRun; ++i) {
      const int pair = threadIdx.x / 8 + i / kRun * (kTile / 4);
      words[i] = (&tile[run * kRun + i % kRun][pair / 4 ^ run].x)[pair % 4];
    }
  }

  int first_row_, first_column_;
  uint4 chunks_[2 * kThreadRuns];
};

}  // namespace flash::fp4
