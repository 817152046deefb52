// Quantisation to 4-bit floats with block scales. See docs/fp4.md.
//
// Streams, host tensors and errors are treated as in csrc/attention/attention.h.
#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string_view>

#include "csrc/common/tensor.h"

namespace flash {

// A quantised matrix of `rows` x `columns`. Its tensors are contiguous.
struct Fp4Matrix {
  Tensor values;               // uint8 (rows, columns / 2).
  Tensor scales;               // uint8 (rows up to 128s, columns / block size up to 4s), in tiles.
  std::optional<Tensor> amax;  // float32 (1). Only for NVFP4.
  std::string_view format = "nvfp4";         // Or "mxfp4".
  std::string_view scale_rule = "static_6";  // Or "static_4", "mse", "mae" or "abs_max".
};

// Writes the tensors of `result`. `x` is float16 or bfloat16: (rows, columns), or with `transpose`
// (columns, rows). `rht` applies the Hadamard transform.
void quantize_fp4(const Tensor& x, const Fp4Matrix& result, bool rht, bool transpose,
                  cudaStream_t stream);

// Writes `out`, which is float16, bfloat16 or float32 (rows, columns).
void dequantize_fp4(const Fp4Matrix& matrix, const Tensor& out, cudaStream_t stream);

}  // namespace flash
