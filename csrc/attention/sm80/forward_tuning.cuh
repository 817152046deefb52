// The forward tiles for each head_dim, measured on an H100.
#pragma once

#include "csrc/attention/sm80/forward_tiles.cuh"

namespace flash {

// The columns: head_dim, warps, rows of a warp, keys, stages, queries in registers, blocks.
// clang-format off
template <int kHeadDim> struct TunedForward;
template <> struct TunedForward< 32> : ForwardTiles< 32, 4, 32,  64, 2, true,  3> {};
template <> struct TunedForward< 64> : ForwardTiles< 64, 4, 32,  64, 2, true,  2> {};
template <> struct TunedForward< 96> : ForwardTiles< 96, 4, 32,  64, 2, false, 2> {};
template <> struct TunedForward<128> : ForwardTiles<128, 4, 32,  48, 2, false, 2> {};
template <> struct TunedForward<160> : ForwardTiles<160, 4, 32,  32, 2, false, 2> {};
template <> struct TunedForward<192> : ForwardTiles<192, 4, 16,  64, 1, true,  2> {};
template <> struct TunedForward<224> : ForwardTiles<224, 4, 16,  64, 1, false, 2> {};
template <> struct TunedForward<256> : ForwardTiles<256, 4, 16,  64, 1, false, 2> {};

// Decoding is bound by memory, so these keep about 32 KB of each block's copies in flight.
template <int kHeadDim> struct TunedSplitKv;
template <> struct TunedSplitKv< 32> : ForwardTiles< 32, 4, 16, 128, 3, true,  2> {};
template <> struct TunedSplitKv< 64> : ForwardTiles< 64, 4, 16, 128, 2, true,  2> {};
template <> struct TunedSplitKv< 96> : ForwardTiles< 96, 4, 16,  64, 3, true,  2> {};
template <> struct TunedSplitKv<128> : ForwardTiles<128, 4, 16,  64, 2, true,  2> {};
template <> struct TunedSplitKv<160> : ForwardTiles<160, 4, 16,  32, 3, false, 2> {};
template <> struct TunedSplitKv<192> : ForwardTiles<192, 4, 16,  32, 3, false, 2> {};
template <> struct TunedSplitKv<224> : ForwardTiles<224, 4, 16,  32, 2, false, 2> {};
template <> struct TunedSplitKv<256> : ForwardTiles<256, 4, 16,  32, 2, false, 2> {};
// clang-format on

}  // namespace flash
