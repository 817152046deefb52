// Decoding on the device, to Fp16, Bf16 or float.
#pragma once

#include "csrc/common/ptx.cuh"
#include "csrc/fp4/geometry.h"
#include "csrc/fp4/run.h"

namespace flash::fp4 {

template <typename T, Format kFormat>
FLASH_DEVICE void dequantize_chunks(const Params& p, uint32_t blocks_across) {
  constexpr int kChunk = 16 / sizeof(T);
  const int row = blockIdx.x / blocks_across;
  const int first = blockIdx.x % blocks_across * kThreadChunks * kDequantizeThreads + threadIdx.x;
  const Scaler<kFormat> scaler(p);
#pragma unroll
  for (int index = 0; index < kThreadChunks; ++index) {
    const int column = (first + index * kDequantizeThreads) * kChunk;
    if (column >= p.columns) continue;
    const uint32_t codes =
        __ldg(reinterpret_cast<const uint32_t*>(p.run_values(row, column / 8 * 8))) >>
        column % 8 * 4;
    const uint8_t scale = __ldg(&p.scale(row, column / block_size(kFormat)));
    const auto word = [&](int i) {
      if constexpr (kChunk == 4) {
        return bits_of(scaler.decode(codes >> 4 * i, scale));
      } else {
        return ptx::pack<T>(scaler.decode(codes >> 8 * i, scale),
                            scaler.decode(codes >> (8 * i + 4), scale));
      }
    };
    T* const to = static_cast<T*>(p.matrix) + (row * p.matrix_stride + column);
    *reinterpret_cast<uint4*>(to) = {word(0), word(1), word(2), word(3)};
  }
}

}  // namespace flash::fp4
