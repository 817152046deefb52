// Random inputs, and the right result for them in float32. These use the default stream.
#pragma once

#include <cstddef>

#include "gemm/arguments.h"

namespace gemm {

// Values with a mean of 0 and a variance of 1, as bf16 or FP8.
void fill_matrix(void* data, size_t count, bool fp8, unsigned seed);

// Factors from 0.5 to 2.
void fill_scales(float* data, size_t count, unsigned seed);

// Writes a @ b.T without the scales. The inputs are FP8 if there are scales.
void multiply(const Arguments& arguments, float* sums);

// Sets `*wrong`, which is on the GPU, if an element of `out` is too far from its scaled sum.
void compare(const Arguments& arguments, const float* sums, bool* wrong);

}  // namespace gemm
