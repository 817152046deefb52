// Decoding on the device, to Fp16, Bf16 or float.
#pragma once

#include "csrc/common/launch.cuh"
#include "csrc/common/ptx.cuh"
#include "csrc/fp4/run.h"

namespace flash::fp4 {

inline constexpr int kDequantizeThreads = 256;
inline constexpr int kThreadChunks = 4;

// A thread writes chunks of 16 bytes.
template <typename T, Format kFormat>
__global__ void __launch_bounds__(kDequantizeThreads)
    dequantize_kernel(const __grid_constant__ Params p, const uint32_t blocks_across) {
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

template <typename T, Format kFormat>
cudaError_t launch_dequantize(const Params& p, cudaStream_t stream) {
  const uint32_t across = ceil_div(p.columns, kThreadChunks * kDequantizeThreads * 16 / sizeof(T));
  Launcher launcher(stream);
  launcher.launch(dequantize_kernel<T, kFormat>, int64_t{p.rows} * across, kDequantizeThreads, 0, p,
                  across);
  return launcher.status();
}

}  // namespace flash::fp4
