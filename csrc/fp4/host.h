// FP4 on the CPU, with the arithmetic of the device. It is here to be simple, not fast.
// T is __half, __nv_bfloat16 or, for decoding, float.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "csrc/fp4/run.h"

namespace flash::fp4 {

template <typename T>
Run host_run(const Params& p, bool transform, bool transpose, int row, int column) {
  const T* matrix = static_cast<const T*>(p.matrix);
  Run run;
  for (int i = 0; i < kRun; ++i) {
    run.x[i] = transpose ? matrix[(column + i) * p.matrix_stride + row]
                         : matrix[row * p.matrix_stride + column + i];
  }
  if (transform) {
    run.transform();
    for (float& value : run.x) value = T(value);
  }
  return run;
}

template <typename T, Format kFormat>
void host_quantize(const Params& p, bool transform, bool transpose) {
  constexpr int kBlock = block_size(kFormat);
  const auto run = [&](int row, int column) {
    return host_run<T>(p, transform, transpose, row, column);
  };
  if (kFormat == Format::kNvfp4) {
    *p.amax = 0;
    for (int row = 0; row < p.rows; ++row) {
      for (int column = 0; column < p.columns; column += kRun) {
        *p.amax = larger_magnitude(*p.amax, run(row, column).largest());
      }
    }
  }
  const Scaler<kFormat> scaler(p);
  for (int row = 0; row < round_up(p.rows, kScaleRows); ++row) {
    for (int block = 0; block < p.scale_columns; ++block) {
      p.scale(row, block) = 0;
      const int column = block * kBlock;
      if (row >= p.rows || column >= p.columns) continue;
      const Run runs[] = {run(row, column), run(row, column + kBlock - kRun)};
      const float largest = larger_magnitude(runs[0].largest(), runs[1].largest());
      for (int part = 0; part < kBlock / kRun; ++part) {
        const EncodedRun encoded = adapts(p.rule)
                                       ? scaler.template encode<true>(runs[part], largest)
                                       : scaler.template encode<false>(runs[part], largest);
        p.scale(row, block) = encoded.scale;
        memcpy(p.run_values(row, column + part * kRun), &encoded.values, sizeof(PackedRun));
      }
    }
  }
}

template <typename T, Format kFormat>
void host_dequantize(const Params& p) {
  const Scaler<kFormat> scaler(p);
  for (int row = 0; row < p.rows; ++row) {
    for (int column = 0; column < p.columns; ++column) {
      const uint32_t code = *p.run_values(row, column) >> column % 2 * 4;
      static_cast<T*>(p.matrix)[row * p.matrix_stride + column] =
          T(scaler.decode(code, p.scale(row, column / block_size(kFormat))));
    }
  }
}

}  // namespace flash::fp4
