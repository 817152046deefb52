// Quantisation on the device. NVFP4 first takes a pass to find the largest magnitude.
#pragma once

#include "csrc/fp4/tile.cuh"

namespace flash::fp4 {

// Magnitudes, and NaN above them, are in the order of their bits.
template <typename Tile>
FLASH_DEVICE void find_amax(const Params& p) {
  // Backwards, so that the next pass finds its first tiles in the L2 cache.
  const Tile tile(p, gridDim.x - 1 - blockIdx.x);
  float largest = 0;
#pragma unroll
  for (int index = 0; index < kThreadRuns; ++index) {
    largest = larger_magnitude(largest, tile.run(index).largest());
  }
  constexpr int kWarps = kTileThreads / 32;
  __shared__ uint32_t of_warp[kWarps];
  const uint32_t bits = __reduce_max_sync(ptx::kWholeWarp, bits_of(largest));
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = bits;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  const uint32_t of_block = __reduce_max_sync(ptx::kWholeWarp, of_warp[threadIdx.x % kWarps]);
  if (threadIdx.x == 0) atomicMax(reinterpret_cast<uint32_t*>(p.amax), of_block);
}

template <typename Tile, Format kFormat, bool kAdapts>
FLASH_DEVICE void quantize_tile(const Params& p) {
  constexpr int kBlock = block_size(kFormat);
  constexpr bool kInPairs = kFormat == Format::kMxfp4 && Tile::kIsBf16;
  const Tile tile(p, blockIdx.x);
  const Scaler<kFormat> scaler(p);
  // A scale takes a division, and the adaptive rules try two for each run.
  __shared__ BlockScale scales[kAdapts ? 128 : 1];
  if constexpr (kAdapts) {
    if (threadIdx.x < 128) scales[threadIdx.x] = scaler.scale(threadIdx.x);
    __syncthreads();
  }
  const int column = tile.column();
#pragma unroll
  for (int index = 0; index < kThreadRuns; ++index) {
    const auto run = [&] {
      if constexpr (kInPairs) {
        return tile.paired_run(index);
      } else {
        return tile.run(index);
      }
    }();
    float largest = run.largest();
    if (kBlock > kRun) {
      largest = larger_magnitude(largest, __shfl_xor_sync(ptx::kWholeWarp, largest, 1));
    }
    EncodedRun encoded;
    if constexpr (kInPairs) {
      encoded = run.encode(scaler.scale(largest));
    } else if constexpr (kAdapts) {
      encoded =
          scaler.template encode<true>(run, largest, [](uint8_t code) { return scales[code]; });
    } else {
      encoded = scaler.template encode<false>(run, largest);
    }
    const int row = tile.row(index);
    if (row < p.rows && column < p.columns) {
      *reinterpret_cast<PackedRun*>(p.run_values(row, column)) = encoded.values;
    }
    if (column % kBlock == 0 && column / kBlock < p.scale_columns) {
      p.scale(row, column / kBlock) = encoded.scale;
    }
  }
}

}  // namespace flash::fp4
