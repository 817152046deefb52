// Float buffers in which several blocks build up one gradient, and their rounding to 16 bits.
#pragma once

#include "csrc/attention/core/backward_plan.h"
#include "csrc/common/overlap.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// The layout of GradientParts. Each 16x8 block is stored in the order of a warp's registers, so
// that every access by a warp is contiguous.
template <int kHeadDim>
struct GradientSums {
  // `row` is a padded row number and a multiple of 16.
  static FLASH_DEVICE float* at(const GradientParts& sums, int part, int64_t row, int column) {
    return sums.data + offset(part * sums.rows.count() + row, column);
  }

  template <typename Row>
  static FLASH_DEVICE Row offset(Row row, int column) {
    return row * kHeadDim + column * 16;
  }

  // Where element `element` of a lane lies in a block. sm_90 adds four floats in one instruction.
  static FLASH_DEVICE constexpr int place(int lane, int element) {
#if __CUDA_ARCH__ >= 900
    return 4 * lane + element;
#else
    return 32 * element + lane;
#endif
  }

  // Adds `matrix` atomically, with its corner at `corner`, an at().
  template <int kRows, int kColumns>
  static FLASH_DEVICE void add(float* corner, const Accumulator<kRows, kColumns>& matrix) {
    for_each_block(corner, matrix, [](float* to, const float (&block)[4]) {
#if __CUDA_ARCH__ >= 900
      ptx::add_global(to, block);
#else
#pragma unroll
      for (int element = 0; element < 4; ++element) {
        ptx::add_global(to + place(0, element), block[element]);
      }
#endif
    });
  }

  template <int kRows, int kColumns>
  static FLASH_DEVICE void store(float* corner, const Accumulator<kRows, kColumns>& matrix) {
    for_each_block(corner, matrix, [](float* to, const float (&block)[4]) {
#if __CUDA_ARCH__ >= 900
      *reinterpret_cast<float4*>(to) = {block[0], block[1], block[2], block[3]};
#else
#pragma unroll
      for (int element = 0; element < 4; ++element) to[place(0, element)] = block[element];
#endif
    });
  }

  // On sm_90 only.
  template <int kRows, int kColumns>
  static FLASH_DEVICE void load(float* corner, Accumulator<kRows, kColumns>& matrix) {
    for_each_block(corner, matrix, [](const float* from, float (&block)[4]) {
      const float4 four = *reinterpret_cast<const float4*>(from);
      block[0] = four.x, block[1] = four.y, block[2] = four.z, block[3] = four.w;
    });
  }

  // Writes a warp's share of one part of dK or dV, with its corner at (`key`, `column`).
  template <typename Matrix>
  static FLASH_DEVICE void store_part(const Params& p, const BackwardPlan& plan,
                                      const GradientParts& parts, Span keys, int first_head,
                                      int key, int column, const Matrix& gradient) {
    const int part = first_head % p.group / plan.block_heads;
    store(at(parts, part, parts.rows.first(keys, first_head / p.group) + key, column), gradient);
  }

 private:
  template <typename Matrix, typename Visit>
  static FLASH_DEVICE void for_each_block(float* corner, Matrix& matrix, Visit visit) {
    corner += place(lane_index(), 0);
#pragma unroll
    for (int m = 0; m < Matrix::kRows / 16; ++m) {
#pragma unroll
      for (int n = 0; n < Matrix::kColumns / 8; ++n) {
        visit(corner + 16 * (m * kHeadDim + n * 8), matrix.blocks[m][n]);
      }
    }
  }
};

// Writes `scale` times the sum of the parts to `gradient`. A thread takes what four neighbouring
// lanes wrote: eight columns of two rows.
template <typename T, int kHeadDim>
FLASH_DEVICE void round_gradient(const GradientParts& sums, const View& gradient, int columns,
                                 float scale) {
  using Sums = GradientSums<kHeadDim>;
  constexpr int kChunks = kHeadDim / 8;
  const auto [span, head, first_row] = sums.rows.tile_of(blockIdx.x);
  wait_for_previous_kernel();
#pragma unroll 1
  for (int index = threadIdx.x; index < sums.rows.tile_rows() / 2 * kChunks;
       index += kRoundThreads) {
    const int column = index % kChunks * 8;
    const int quad = index / kChunks % 8;
    const int block_row = first_row + index / kChunks / 8 * 16;
    if (block_row + quad >= span.length || column >= columns) continue;

    float total[4][4] = {};  // By lane and element.
#pragma unroll 1
    for (int part = 0; part < sums.parts; ++part) {
      const float* block = Sums::at(sums, part, sums.rows.first(span, head) + block_row, column);
      constexpr bool kByLane = Sums::place(0, 1) == 1;
#pragma unroll
      for (int run = 0; run < 4; ++run) {
        const float4 loaded = *reinterpret_cast<const float4*>(
            block + (kByLane ? Sums::place(4 * quad + run, 0) : Sums::place(4 * quad, run)));
        const float values[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
        for (int i = 0; i < 4; ++i) (kByLane ? total[run][i] : total[i][run]) += values[i];
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = block_row + quad + 8 * half;
      const auto pair = [&](int lane) {
        return ptx::pack<T>(scale * total[lane][2 * half], scale * total[lane][2 * half + 1]);
      };
      if (row < span.length) {
        *reinterpret_cast<uint4*>(span.at<T>(gradient, row, head) + column) = {pair(0), pair(1),
                                                                               pair(2), pair(3)};
      }
    }
  }
}

}  // namespace flash
