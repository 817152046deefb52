// The shape of a forward block, and its shared memory.
#pragma once

#include "csrc/attention/core/partials.h"
#include "csrc/attention/sm80/geometry.h"
#include "csrc/common/shared_tile.cuh"

namespace flash {

// Each of `kWarpCount` warps owns `kRowsPerWarp` query rows, and all walk the keys `kKeyCount` at a
// time. `kStageCount` tiles of keys, and as many of values, are in shared memory or on their way.
// `kBlockCount` blocks should fit the registers of one multiprocessor. Keys and values have
// `kKvBytes` bytes an element. Several warps may own the same rows: see warps_across().
template <int kDim, int kWarpCount, int kRowsPerWarp, int kKeyCount, int kStageCount,
          bool kHoldQueries, int kBlockCount, int kKvBytes = 2>
struct ForwardTiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kThreads = 32 * kWarpCount;
  static constexpr int kWarpRows = kRowsPerWarp;
  static constexpr int kWarpsAcross = warps_across(kDim);
  static constexpr int kWarpColumns = output_width(kDim) / kWarpsAcross;
  static constexpr int kRows = kWarpCount / kWarpsAcross * kRowsPerWarp;
  static constexpr bool kLatent = kDim > kMaxValueDim;
  static_assert(!kLatent || kStageCount > 1, "latent keys stay until the second product ends");
  static constexpr int kKeys = kKeyCount;
  static constexpr int kStages = kStageCount;
  static constexpr bool kQueriesInRegisters = kHoldQueries;
  static constexpr int kResidentBlocks = kBlockCount;

  using QueryTile = SharedTile<kRows, kHeadDim>;
  using KeyTile = SharedTile<kKeys, kHeadDim * kKvBytes / 2>;

  static constexpr int kValueOffset = kLatent ? 0 : KeyTile::kBytes;
  static constexpr int kStageBytes = kValueOffset + KeyTile::kBytes;
  static constexpr int kSharedBytes = QueryTile::kBytes + kStages * kStageBytes;
  static_assert(kSharedBytes <= kPortableSharedBytes, "the tiles must fit sm_86 and sm_89");

  static FLASH_DEVICE QueryTile queries() { return {ptx::dynamic_shared_address()}; }
  static FLASH_DEVICE KeyTile keys(int stage) {
    return {queries().base + QueryTile::kBytes + stage * kStageBytes};
  }
  static FLASH_DEVICE KeyTile values(int stage) { return {keys(stage).base + kValueOffset}; }
};

}  // namespace flash
