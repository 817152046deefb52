// The shape of a forward block, and its shared memory.
#pragma once

#include "csrc/common/shared_tile.cuh"

namespace flash {

// Each of `kWarpCount` warps owns `kRowsPerWarp` query rows, and all walk the keys `kKeyCount` at a
// time. `kStageCount` tiles of keys, and as many of values, are in shared memory or on their way.
// `kBlockCount` blocks should fit the registers of one multiprocessor. Keys and values have
// `kKvBytes` bytes an element.
template <int kDim, int kWarpCount, int kRowsPerWarp, int kKeyCount, int kStageCount,
          bool kHoldQueries, int kBlockCount, int kKvBytes = 2>
struct ForwardTiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kThreads = 32 * kWarpCount;
  static constexpr int kWarpRows = kRowsPerWarp;
  static constexpr int kRows = kWarpCount * kRowsPerWarp;
  static constexpr int kKeys = kKeyCount;
  static constexpr int kStages = kStageCount;
  static constexpr bool kQueriesInRegisters = kHoldQueries;
  static constexpr int kResidentBlocks = kBlockCount;

  using QueryTile = SharedTile<kRows, kHeadDim>;
  using KeyTile = SharedTile<kKeys, kHeadDim * kKvBytes / 2>;

  static constexpr int kSharedBytes = QueryTile::kBytes + 2 * kStages * KeyTile::kBytes;
  static_assert(kSharedBytes <= kPortableSharedBytes, "the tiles must fit sm_86 and sm_89");

  static FLASH_DEVICE QueryTile queries() { return {ptx::dynamic_shared_address()}; }
  static FLASH_DEVICE KeyTile keys(int stage) {
    return {queries().base + QueryTile::kBytes + 2 * stage * KeyTile::kBytes};
  }
  static FLASH_DEVICE KeyTile values(int stage) { return {keys(stage).base + KeyTile::kBytes}; }
};

}  // namespace flash
