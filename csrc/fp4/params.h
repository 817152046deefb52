// A validated FP4 problem, as every kernel receives it, and the layout of its scales.
#pragma once

#include "csrc/common/arithmetic.h"

namespace flash::fp4 {

enum class Format { kNvfp4, kMxfp4 };

enum class ScaleRule { kStatic6, kStatic4, kMse, kMae, kAbsMax };

// Kernels work on runs of 16 elements: the length of the transform, and a block or half of one.
inline constexpr int kRun = 16;

// The scales are padded to multiples of these.
inline constexpr int kScaleRows = 128;
inline constexpr int kScaleColumns = 4;

FLASH_HOST_DEVICE constexpr int block_size(Format format) {
  return format == Format::kNvfp4 ? 16 : 32;
}

FLASH_HOST_DEVICE bool adapts(ScaleRule rule) {
  return rule != ScaleRule::kStatic6 && rule != ScaleRule::kStatic4;
}

struct Params {
  void* matrix;  // The input of quantisation, not yet transposed, or the output of its inverse.
  int64_t matrix_stride;
  uint8_t* values;
  uint8_t* scales;
  float* amax;        // Only for NVFP4.
  int rows, columns;  // Of the quantised matrix.
  int scale_columns;  // With their padding.
  ScaleRule rule;

  FLASH_HOST_DEVICE uint8_t* run_values(int row, int column) const {
    return values + (int64_t{row} * columns + column) / 2;
  }

  // Scales lie in tiles of 128 x 4, as Blackwell's block-scaled matrix products read them.
  FLASH_HOST_DEVICE uint8_t& scale(uint32_t row, uint32_t block) const {
    const int64_t tile = int64_t{row / 128} * (scale_columns / 4) + block / 4;
    return scales[tile * 512 + (row % 32 * 16 + row % 128 / 32 * 4 + block % 4)];
  }
};

}  // namespace flash::fp4
