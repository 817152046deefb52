// How the FP4 kernels divide a matrix among their blocks.
#pragma once

#include "csrc/fp4/params.h"

namespace flash::fp4 {

// A block quantises a square of this side.
inline constexpr int kTile = 128;
inline constexpr int kTileThreads = 256;
static_assert(kTile == kScaleRows && kTile % (kScaleColumns * block_size(Format::kMxfp4)) == 0,
              "the tiles must cover the padding of the scales");

// A block decodes part of one row, and each of its threads writes chunks of 16 bytes.
inline constexpr int kDequantizeThreads = 256;
inline constexpr int kThreadChunks = 4;

}  // namespace flash::fp4
