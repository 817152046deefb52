// The backward tiles for each head_dim, measured on an H100.
#pragma once

#include "csrc/attention/sm80/backward_tiles.cuh"

namespace flash {

// The columns: head_dim, warps, queries, keys, stages, rows of a pass, warps down the scores, down
// dK and dV, and down dQ, blocks. All fit the 163 KB of an A100.
// clang-format off
template <int kHeadDim> struct TunedBackward;
template <> struct TunedBackward< 32> : BackwardTiles< 32, 4, 64, 128, 2, 64, 1, 4, 4, 2> {};
template <> struct TunedBackward< 64> : BackwardTiles< 64, 4, 64, 128, 2, 32, 1, 4, 2, 2> {};
template <> struct TunedBackward< 96> : BackwardTiles< 96, 4, 64,  64, 2, 64, 2, 2, 2, 2> {};
template <> struct TunedBackward<128> : BackwardTiles<128, 8, 64, 128, 2, 64, 2, 4, 2, 1> {};
template <> struct TunedBackward<160> : BackwardTiles<160, 8, 64, 128, 1, 32, 2, 4, 4, 1> {};
template <> struct TunedBackward<192> : BackwardTiles<192, 8, 64,  64, 2, 64, 4, 2, 2, 1> {};
template <> struct TunedBackward<224> : BackwardTiles<224, 8, 64,  64, 1, 64, 4, 4, 4, 1> {};
template <> struct TunedBackward<256> : BackwardTiles<256, 8, 64,  64, 1, 64, 2, 2, 2, 1> {};

// For cards with 99 KB, where the tiles above need more.
template <int kHeadDim> struct SmallBackward;
template <> struct SmallBackward<128> : BackwardTiles<128, 4, 64,  64, 1, 64, 2, 2, 2, 2> {};
template <> struct SmallBackward<160> : BackwardTiles<160, 8, 64,  64, 1, 64, 4, 4, 4, 1> {};
template <> struct SmallBackward<192> : BackwardTiles<192, 8, 32,  64, 1, 32, 2, 2, 2, 1> {};
template <> struct SmallBackward<224> : BackwardTiles<224, 4, 32,  32, 2, 32, 2, 2, 2, 2> {};
template <> struct SmallBackward<256> : BackwardTiles<256, 4, 32,  32, 1, 32, 2, 1, 1, 2> {};
// clang-format on

}  // namespace flash
