// What every GEMM kernel takes.
#pragma once

struct CUstream_st;

namespace gemm {

// out = a @ b.T, for contiguous matrices that are aligned to 16 bytes. The result is bf16.
struct Arguments {
  const void* a;         // m by k, where a row is a multiple of 16 bytes.
  const void* b;         // n by k, where n is a multiple of 8.
  void* out;             // m by n.
  const float* a_scale;  // For FP8, a factor for each row of a.
  const float* b_scale;  // For FP8, a factor for each row of b.
  int m;
  int n;
  int k;
  CUstream_st* stream;
};

}  // namespace gemm
