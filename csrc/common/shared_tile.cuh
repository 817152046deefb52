// A matrix of 16-bit elements in shared memory, and its copies from and to global memory.
#pragma once

#include "csrc/common/ptx.cuh"

namespace flash {

// Row-major, with the 16-byte chunks of each row permuted so that the same chunk of eight
// successive rows covers all the banks.
template <int kRowCount, int kColumnCount>
struct SharedTile {
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  static_assert(kRows % 8 == 0, "eight rows are permuted together");
  static_assert(kColumns % 32 == 0, "at least four chunks are permuted together");

  static constexpr int kPitch = 2 * kColumns;
  static constexpr int kBytes = kRows * kPitch;
  static constexpr int kPeriod = kColumns % 64 == 0 ? 64 : 32;  // Of the permutation, in columns.

  // A thread's starting point in a tile.
  struct Origin {
    uint32_t row, column;
  };

  uint32_t base;

  static FLASH_DEVICE Origin origin(uint32_t row, uint32_t column) { return {row, column}; }

  // The address `down` rows and `right` columns from `origin`. For constant steps, most of this
  // folds into the instruction. `down` is a multiple of 8. If kColumns is a power of two, `right`
  // must share no set bit with the origin's column, which holds in any even division of the tile.
  FLASH_DEVICE uint32_t address(Origin origin, int down, int right) const {
    const uint32_t permutation = kPeriod == 64 ? origin.row % 8 * 16 : origin.row / 2 % 4 * 16;
    const int within = right % kPeriod;
    const uint32_t offset =
        (kColumns & (kColumns - 1)) == 0
            ? (origin.row * kPitch + ((2 * origin.column) ^ permutation)) ^ (2 * within)
            : origin.row * kPitch + ((2 * (origin.column + within)) ^ permutation);
    return base + offset + (down * kPitch + 2 * (right - within));
  }
};

// Rows in global memory that are evenly spaced.
template <typename T>
struct StridedRows {
  T* first;
  int64_t stride;

  FLASH_DEVICE T* at(int row, int column) const { return first + (row * stride + column); }

  // at(row, column), given `above`, the same column `step` rows up.
  FLASH_DEVICE T* below(T* above, int step, int, int) const {
    return ptx::add_bytes(above, stride * (step * sizeof(T)));
  }
};

// Rows in global memory that start at `locate(row)`.
template <typename Locate>
struct ScatteredRows {
  Locate locate;

  FLASH_DEVICE auto at(int row, int column) const { return locate(row) + column; }

  template <typename Pointer>
  FLASH_DEVICE auto below(Pointer, int, int row, int column) const {
    return at(row, column);
  }
};

// Deals the tile's 16-byte chunks to `kThreads` threads, neighbours to neighbours, and calls
// `visit(shared, global, inside)` for each. `inside` is true within `rows` x `columns`.
template <int kThreads, typename Tile, typename Rows, typename Visit>
FLASH_DEVICE void for_each_chunk(Tile tile, Rows matrix, int rows, int columns, Visit visit) {
  constexpr int kThreadsPerRow = Tile::kPeriod / 8;
  constexpr int kRowStep = kThreads / kThreadsPerRow;
  static_assert(Tile::kRows % kRowStep == 0 || Tile::kRows < kRowStep, "rows are dealt evenly");

  const int row = threadIdx.x % kThreads / kThreadsPerRow;
  const int column = threadIdx.x % kThreadsPerRow * 8;
  if (Tile::kRows < kRowStep && row >= Tile::kRows) return;
  auto global = matrix.at(row, column);
#pragma unroll
  for (int down = 0; down < Tile::kRows; down += kRowStep) {
    if (down > 0) global = matrix.below(global, kRowStep, row + down, column);
    const auto origin = Tile::origin(row + down % 8, column);
#pragma unroll
    for (int right = 0; right < Tile::kColumns; right += 8 * kThreadsPerRow) {
      visit(tile.address(origin, round_down(down, 8), right), global + right,
            down < rows - row && right < columns - column);
    }
  }
}

// Starts copying `rows` x `columns` elements into the tile, and zeros into the rest of it.
template <int kThreads, typename Tile, typename Rows>
FLASH_DEVICE void load_tile_async(Tile tile, Rows source, int rows, int columns) {
  for_each_chunk<kThreads>(tile, source, rows, columns,
                           [](uint32_t shared, const void* global, bool inside) {
                             ptx::copy_async(shared, global, inside);
                           });
}

template <int kThreads, typename Tile, typename Rows>
FLASH_DEVICE void store_tile(Tile tile, Rows destination, int rows, int columns) {
  for_each_chunk<kThreads>(tile, destination, rows, columns,
                           [](uint32_t shared, void* global, bool inside) {
                             const uint4 chunk = ptx::load_shared_uint4(shared);
                             if (inside) *static_cast<uint4*>(global) = chunk;
                           });
}

}  // namespace flash
