// Products with tiles of 8-bit keys and values, which widen on their way to the tensor cores.
//
// ldmatrix moves two bytes as one element, so a lane receives other columns than mma.sync expects:
// in each 16, the eight even ones stand first and the eight odd ones last. The queries are read in
// that order too, and the output is put back at the end.
#pragma once

#include "csrc/common/warp_matrix.cuh"
#include "csrc/paged/core/float8.cuh"

namespace flash {

template <typename Tile>
struct EvenFirstQueries {
  Tile tile;
  int first_row;

  FLASH_DEVICE void load(uint32_t (&to)[4], int m, int k) const {
    const auto origin = Tile::origin(first_row + lane_index() / 4, lane_index() % 4 * 4);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float2 four = ptx::load_shared_float2(tile.address(origin, 16 * m + 8 * half, 16 * k));
      to[half] = __byte_perm(__float_as_uint(four.x), __float_as_uint(four.y), 0x5410);
      to[half + 2] = __byte_perm(__float_as_uint(four.x), __float_as_uint(four.y), 0x7632);
    }
  }
};

// A right operand. `Tile` counts two bytes as one column.
template <typename T, typename Fp8, Sum kSum, typename Tile>
struct WidenedOperand {
  static constexpr bool kTransposed = kSum == Sum::kDownColumns;

  Tile tile;
  int first_column;  // Of the values.

  FLASH_DEVICE void load(uint32_t (&to)[4], int outer, int k) const {
    uint32_t halves[2];  // Of the 16 keys.
    ptx::load_matrices<kTransposed>(
        halves, tile.address(Tile::origin(lane_index() % 16, first_column / 2),
                             16 * (kTransposed ? k : outer), 8 * (kTransposed ? outer : k)));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      to[kTransposed ? half : 2 * half] = widen_even_bytes<T, Fp8>(halves[half]);
      to[kTransposed ? half + 2 : 2 * half + 1] = widen_odd_bytes<T, Fp8>(halves[half]);
    }
  }
};

// Takes the place of PlainOperands.
template <typename T, typename Fp8>
struct Fp8Operands {
  template <typename Tile>
  static FLASH_DEVICE auto query_operand(Tile tile, int row) {
    return EvenFirstQueries<Tile>{tile, row};
  }

  template <typename Tile>
  static FLASH_DEVICE auto key_operand(Tile tile) {
    return WidenedOperand<T, Fp8, Sum::kAlongRows, Tile>{tile, 0};
  }

  template <typename Tile>
  static FLASH_DEVICE auto value_operand(Tile tile, int column) {
    return WidenedOperand<T, Fp8, Sum::kDownColumns, Tile>{tile, column};
  }

  // In each 16 columns, lane t of four has 4t, 4t + 2, 4t + 1 and 4t + 3. It should have 2t, 2t +
  // 1, 2t + 8 and 2t + 9.
  template <typename Output>
  static FLASH_DEVICE void restore_output(Output& out) {
    const int t = lane_index() % 4;
#pragma unroll
    for (int i = 0; i < Output::kLaneRows; ++i) {
#pragma unroll
      for (int j = 0; j < Output::kLaneColumns; j += 4) {
        const float had[4] = {out(i, j), out(i, j + 1), out(i, j + 2), out(i, j + 3)};
#pragma unroll
        for (int n = 0; n < 4; ++n) {
          const int from = t / 2 + n / 2 * 2;
          const float low = __shfl_sync(ptx::kWholeWarp, had[n % 2 * 2], from, 4);
          const float high = __shfl_sync(ptx::kWholeWarp, had[n % 2 * 2 + 1], from, 4);
          out(i, j + n) = t % 2 ? high : low;
        }
      }
    }
  }
};

}  // namespace flash
