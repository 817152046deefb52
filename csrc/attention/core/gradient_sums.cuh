// Float buffers in which several blocks build up one gradient, and their rounding to 16 bits.
#pragma once

#include "csrc/attention/core/schedule.h"
#include "csrc/attention/core/sequence.h"
#include "csrc/common/launch.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// Numbers the rows of all sequences and heads so that each sequence has whole tiles to itself.
// Kernels can then read and write whole tiles unchecked.
struct PaddedRows {
  struct Tile {
    Span span;
    int head;
    int first_row;
  };

  PackedTiles packed;
  int heads;
  int tiles;  // Of each sequence, if they are not packed.
  int64_t head_tiles;

  PaddedRows(const int32_t* cu_seqlens, int rows, int tile_rows, int batch, int heads)
      : packed{cu_seqlens, batch, rows, tile_rows},
        heads(heads),
        tiles(ceil_div(rows, tile_rows)),
        head_tiles(cu_seqlens ? packed.count() : int64_t{batch} * tiles) {}

  FLASH_HOST_DEVICE int tile_rows() const { return packed.tile_rows; }
  FLASH_HOST_DEVICE int64_t head_rows() const { return head_tiles * tile_rows(); }
  FLASH_HOST_DEVICE int64_t count() const { return head_rows() * heads; }

  FLASH_DEVICE int64_t first(Span span, int head) const {
    const int64_t before =
        packed.cu_seqlens ? packed.first(span.batch, span.start) : int64_t{span.batch} * tiles;
    return (head * head_tiles + before) * tile_rows();
  }

  // For kernels that give one block to each tile of each head.
  int64_t blocks() const { return head_tiles * heads; }

  FLASH_DEVICE Tile block_tile() const {
    const int number = blockIdx.x / heads;
    const int head = blockIdx.x % heads;
    const Work work = packed.cu_seqlens ? packed.locate(number, head)
                                        : Work{number / tiles, head, number % tiles};
    return {span_of(packed.cu_seqlens, packed.rows, work.batch), head,
            lesser(work.tile, tiles) * tile_rows()};
  }
};

// `parts` float matrices, whose sum is the gradient. Each 16x8 block is stored in the order of a
// warp's registers, so that every access by a warp is contiguous.
template <int kHeadDim>
struct GradientSums {
  PaddedRows rows;
  int parts;
  float* data;

  int64_t floats() const { return parts * rows.count() * kHeadDim; }

  // `row` is a padded row number and a multiple of 16.
  FLASH_DEVICE float* at(int part, int64_t row, int column) const {
    return data + (part * rows.count() + row) * kHeadDim + column * 16;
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

 private:
  template <int kRows, int kColumns, typename Visit>
  static FLASH_DEVICE void for_each_block(float* corner, const Accumulator<kRows, kColumns>& matrix,
                                          Visit visit) {
    corner += place(lane_index(), 0);
#pragma unroll
    for (int m = 0; m < kRows / 16; ++m) {
#pragma unroll
      for (int n = 0; n < kColumns / 8; ++n) {
        visit(corner + 16 * (m * kHeadDim + n * 8), matrix.blocks[m][n]);
      }
    }
  }
};

inline constexpr int kRoundThreads = 256;

// Writes `scale` times the sum of the parts to `gradient`. A thread takes what four neighbouring
// lanes wrote: eight columns of two rows.
template <typename T, int kHeadDim>
__global__ void __launch_bounds__(kRoundThreads)
    round_gradient_kernel(const GradientSums<kHeadDim> sums, const View gradient, const int columns,
                          const float scale) {
  using Sums = GradientSums<kHeadDim>;
  constexpr int kChunks = kHeadDim / 8;
  const auto [span, head, first_row] = sums.rows.block_tile();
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
      const float* block = sums.at(part, sums.rows.first(span, head) + block_row, column);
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
        *reinterpret_cast<uint4*>(span.template at<T>(gradient, row, head) + column) = {
            pair(0), pair(1), pair(2), pair(3)};
      }
    }
  }
}

template <typename T, int kHeadDim>
void launch_round_gradient(Launcher& launcher, const GradientSums<kHeadDim>& sums,
                           const View& gradient, int columns, float scale) {
  if (sums.parts == 0) return;
  launcher.launch(round_gradient_kernel<T, kHeadDim>, sums.rows.blocks(), kRoundThreads, 0, sums,
                  gradient, columns, scale);
}

}  // namespace flash
