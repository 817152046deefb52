// Matrices that one warp holds in registers, and their products on the tensor cores.
#pragma once

#include "csrc/common/shared_tile.cuh"

namespace flash {

FLASH_DEVICE int lane_index() { return threadIdx.x % 32; }

// The shuffle tells the compiler that the whole warp has one value.
FLASH_DEVICE int warp_index() { return __shfl_sync(ptx::kWholeWarp, threadIdx.x / 32, 0); }

// A float matrix in the accumulator layout of mma.sync. A lane holds every eighth row, and of
// those two neighbouring columns in every eight. Its elements are numbered (i, j).
template <int kRowCount, int kColumnCount>
struct Accumulator {
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  static_assert(kRows % 16 == 0 && kColumns % 8 == 0, "results come as 16x8 blocks");
  static constexpr int kLaneRows = kRows / 8;
  static constexpr int kLaneColumns = kColumns / 4;

  float blocks[kRows / 16][kColumns / 8][4];

  FLASH_DEVICE float& operator()(int i, int j) { return blocks[i / 2][j / 2][i % 2 * 2 + j % 2]; }
  FLASH_DEVICE float operator()(int i, int j) const {
    return blocks[i / 2][j / 2][i % 2 * 2 + j % 2];
  }

  // Element (i, j) lies in row(i) and column first_column() + column_step(j).
  static FLASH_DEVICE int row(int i) { return lane_index() / 4 + 8 * i; }
  static FLASH_DEVICE int first_column() { return lane_index() % 4 * 2; }
  static FLASH_DEVICE constexpr int column_step(int j) { return j / 2 * 8 + j % 2; }

  template <int kFirst, int kCount>
  FLASH_DEVICE Accumulator<kRows, kCount> columns() const {
    Accumulator<kRows, kCount> part;
    part.for_each([&](int i, int j, float& x) { x = (*this)(i, kFirst / 4 + j); });
    return part;
  }

  // Calls `visit(i, j, element)` for each of this lane's elements.
  template <typename Visit>
  FLASH_DEVICE void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
#pragma unroll
      for (int j = 0; j < kLaneColumns; ++j) visit(i, j, (*this)(i, j));
    }
  }

  FLASH_DEVICE void scale_row(int i, float factor) {
#pragma unroll
    for (int j = 0; j < kLaneColumns; ++j) (*this)(i, j) *= factor;
  }

  FLASH_DEVICE void scale(float factor) {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) scale_row(i, factor);
  }

  // Rounds the 16x16 block (m, k) to T, in the layout of a left operand.
  template <typename T>
  FLASH_DEVICE void pack(uint32_t (&to)[4], int m, int k) const {
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      const float (&block)[4] = blocks[m][2 * k + part / 2];
      to[part] = ptx::pack<T>(block[part % 2 * 2], block[part % 2 * 2 + 1]);
    }
  }
};

// Reductions over the four lanes that share a row of an Accumulator.
FLASH_DEVICE float row_max(float x) {
  x = fmaxf(x, __shfl_xor_sync(ptx::kWholeWarp, x, 1));
  return fmaxf(x, __shfl_xor_sync(ptx::kWholeWarp, x, 2));
}

FLASH_DEVICE int row_max(int x) {
  x = greater(x, __shfl_xor_sync(ptx::kWholeWarp, x, 1));
  return greater(x, __shfl_xor_sync(ptx::kWholeWarp, x, 2));
}

FLASH_DEVICE float row_sum(float x) {
  x += __shfl_xor_sync(ptx::kWholeWarp, x, 1);
  return x + __shfl_xor_sync(ptx::kWholeWarp, x, 2);
}

template <typename Number>
FLASH_DEVICE Number warp_sum(Number x) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    x += __shfl_xor_sync(ptx::kWholeWarp, x, distance);
  }
  return x;
}

// The sum over the lower lanes.
template <typename Number>
FLASH_DEVICE Number sum_before(Number own) {
  Number sum = own;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const Number lower = __shfl_up_sync(ptx::kWholeWarp, sum, distance);
    if (lane_index() >= distance) sum += lower;
  }
  return sum - own;
}

enum class Side { kLeft, kRight };

// The direction in which a product's summed index runs through a tile.
enum class Sum { kAlongRows, kDownColumns };

// An operand read from shared memory, from row or column `first` on.
template <Side kSide, Sum kSum, typename Tile>
struct SharedOperand {
  static constexpr bool kTransposed = kSum == Sum::kDownColumns;

  Tile tile;
  typename Tile::Origin origin;

  FLASH_DEVICE SharedOperand(Tile tile, int first) : tile(tile) {
    // mma.sync orders the four 8x8 quarters of a left and of a right operand differently.
    constexpr bool kDownFirst = (kSide == Side::kLeft) != kTransposed;
    const int lane = lane_index();
    const int row = kDownFirst ? lane % 16 : lane % 8 + lane / 16 * 8;
    const int column = kDownFirst ? lane / 16 * 8 : lane & 8;
    origin = kTransposed ? Tile::origin(row, first + column) : Tile::origin(first + row, column);
  }

  // Loads a 16x16 block: `k` counts along the summed index and `outer` along the other.
  FLASH_DEVICE void load(uint32_t (&to)[4], int outer, int k) const {
    ptx::load_matrices<kTransposed>(to, kTransposed ? tile.address(origin, 16 * k, 16 * outer)
                                                    : tile.address(origin, 16 * outer, 16 * k));
  }
};

template <Sum kSum, typename Tile>
FLASH_DEVICE auto left_operand(Tile tile, int first) {
  return SharedOperand<Side::kLeft, kSum, Tile>(tile, first);
}

template <Sum kSum, typename Tile>
FLASH_DEVICE auto right_operand(Tile tile, int first) {
  return SharedOperand<Side::kRight, kSum, Tile>(tile, first);
}

// A left operand that stays in registers.
template <int kRows, int kDepth>
struct RegisterOperand {
  uint32_t blocks[kRows / 16][kDepth / 16][4];

  template <typename Operand>
  FLASH_DEVICE explicit RegisterOperand(const Operand& source) {
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
#pragma unroll
      for (int k = 0; k < kDepth / 16; ++k) source.load(blocks[m][k], m, k);
    }
  }

  FLASH_DEVICE void load(uint32_t (&to)[4], int m, int k) const {
#pragma unroll
    for (int part = 0; part < 4; ++part) to[part] = blocks[m][k][part];
  }
};

// An Accumulator, rounded to T, as a left operand.
template <typename T, typename Matrix>
struct RoundedOperand {
  const Matrix& matrix;

  FLASH_DEVICE void load(uint32_t (&to)[4], int m, int k) const {
    matrix.template pack<T>(to, m, k);
  }
};

// sum += left * right, over `kDepth` values of the summed index.
template <typename T, int kDepth, int kRows, int kColumns, typename Left, typename Right>
FLASH_DEVICE void multiply_add(Accumulator<kRows, kColumns>& sum, const Left& left,
                               const Right& right) {
#pragma unroll
  for (int k = 0; k < kDepth / 16; ++k) {
    uint32_t a[kRows / 16][4];
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) left.load(a[m], m, k);
#pragma unroll
    for (int n = 0; n < kColumns / 16; ++n) {
      uint32_t b[4];
      right.load(b, n, k);
#pragma unroll
      for (int m = 0; m < kRows / 16; ++m) {
        ptx::mma<T>(sum.blocks[m][2 * n], a[m], b[0], b[1]);
        ptx::mma<T>(sum.blocks[m][2 * n + 1], a[m], b[2], b[3]);
      }
    }
  }
}

// Rounds `matrix` to T and writes it to `tile`, with its corner at (`row`, `column`).
template <typename T, typename Tile, int kRows, int kColumns>
FLASH_DEVICE void store_matrix(Tile tile, int row, int column,
                               const Accumulator<kRows, kColumns>& matrix) {
  const int lane = lane_index();
#pragma unroll
  for (int m = 0; m < kRows / 16; ++m) {
#pragma unroll
    for (int n = 0; n < kColumns / 16; ++n) {
      uint32_t block[4];
      matrix.template pack<T>(block, m, n);
#if __CUDA_ARCH__ >= 900
      const auto origin = Tile::origin(row + lane % 16, column + lane / 16 * 8);
      ptx::store_matrices(tile.address(origin, 16 * m, 16 * n), block);
#else
      const auto origin = Tile::origin(row + lane / 4, column + lane % 4 * 2);
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        ptx::store_shared(tile.address(origin, 16 * m + part % 2 * 8, 16 * n + part / 2 * 8),
                          block[part]);
      }
#endif
    }
  }
}

// Transposes the 4x4 matrix of which each of four neighbouring lanes holds one row.
FLASH_DEVICE void transpose_across_lanes(uint32_t (&row)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = lane_index() & bit;
#pragma unroll
    for (int low = 0; low < 4; ++low) {
      if (low & bit) continue;
      const uint32_t other =
          __shfl_xor_sync(ptx::kWholeWarp, upper ? row[low] : row[low + bit], bit);
      row[low] = upper ? other : row[low];
      row[low + bit] = upper ? row[low + bit] : other;
    }
  }
}

// Rounds the first `rows` x `columns` of `matrix` and writes them straight to global memory, 16
// bytes at a time.
template <typename T, typename Rows, int kRows, int kColumns>
FLASH_DEVICE void store_rows(Rows to, int rows, int columns,
                             const Accumulator<kRows, kColumns>& matrix) {
  using Matrix = Accumulator<kRows, kColumns>;
  const int lane = ptx::unhoisted_lane();
  const int column = lane % 4 * 8;
#pragma unroll
  for (int i = 0; i < Matrix::kLaneRows; ++i) {
    const int row = lane / 4 + 8 * i;
    T* const first = to.at(row, column);
    const int room = row < rows ? columns - column : 0;
#pragma unroll
    for (int right = 0; right < kColumns; right += 32) {
      uint32_t pairs[4] = {};  // Four lanes write 32 columns.
#pragma unroll
      for (int n = 0; n < lesser(4, (kColumns - right) / 8); ++n) {
        pairs[n] = ptx::pack<T>(matrix(i, right / 4 + 2 * n), matrix(i, right / 4 + 2 * n + 1));
      }
      transpose_across_lanes(pairs);
      ptx::store_global(first + right, pairs, right < room);
    }
  }
}

}  // namespace flash
