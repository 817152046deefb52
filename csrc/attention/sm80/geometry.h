// What the portable kernels and their launches must agree on, besides the axes.
#pragma once

#include "csrc/attention/core/geometry.h"
#include "csrc/common/arithmetic.h"

namespace flash {

// One warp's registers hold up to 256 columns of the output. For more, two warps of a forward block
// compute the same weights, and each multiplies them by half of the values' columns.
FLASH_HOST_DEVICE constexpr int warps_across(int head_dim) { return head_dim > 256 ? 2 : 1; }

// BackwardTiles explains the arguments. A backward point has two choices of tiles, so it cannot
// declare its `shared_bytes` as the others do.
constexpr Geometry backward_geometry(int head_dim, int warps, int queries, int keys, int stages,
                                     int blocks) {
  const int stage_bytes = queries * (4 * head_dim + 8);  // Q, dO and the terms.
  const int shared_bytes = 4 * keys * (head_dim + queries) + stages * stage_bytes;
  return {head_dim, queries, keys, 32 * warps, shared_bytes, blocks};
}

}  // namespace flash
