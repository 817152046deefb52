// The shape of a backward block, and its shared memory.
#pragma once

#include "csrc/attention/sm80/geometry.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// Cuts a matrix into equal parts for `kWarps` warps, `kDown` of them one below the other.
template <int kRows, int kColumns, int kWarps, int kDown>
struct WarpGrid {
  static_assert(kWarps % kDown == 0 && kRows % kDown == 0 && kColumns % (kWarps / kDown) == 0,
                "the warps must divide the matrix");
  using Part = Accumulator<kRows / kDown, kColumns / (kWarps / kDown)>;

  static FLASH_DEVICE int row() { return threadIdx.x / 32 % kDown * Part::kRows; }
  static FLASH_DEVICE int column() { return threadIdx.x / 32 / kDown * Part::kColumns; }
};

// A block holds `kKeyCount` keys and walks the queries `kQueryCount` at a time, with `kStageCount`
// tiles of them in shared memory. It computes their scores `kPassRows` rows at a time. The three
// `Down` values give the WarpGrid of the scores, of dK and dV, and of dQ. `kBlockCount` blocks
// should fit the registers of one multiprocessor.
template <int kDim, int kWarpCount, int kQueryCount, int kKeyCount, int kStageCount, int kPassRows,
          int kScoresDown, int kKeysDown, int kQueriesDown, int kBlockCount>
struct BackwardTiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kThreads = 32 * kWarpCount;
  static constexpr int kQueries = kQueryCount;
  static constexpr int kKeys = kKeyCount;
  static constexpr int kStages = kStageCount;
  static constexpr int kScoreRows = kPassRows;
  static constexpr int kResidentBlocks = kBlockCount;
  static_assert(kStages == 1 || kStages == 2, "copies run at most one tile ahead");
  static_assert(kQueries % kScoreRows == 0, "the passes must divide the tile");

  // A warp's part is at least 16x16, so small tiles leave some warps without scores.
  static constexpr int kScoreWarps = lesser(kWarpCount, kScoreRows* kKeys / 256);
  // dQ is computed this many columns at a time, in the registers that dK and dV leave.
  static constexpr int kQueryColumns = kDim > 256 ? 128 : kDim;

  using ScoreGrid = WarpGrid<kScoreRows, kKeys, kScoreWarps, kScoresDown>;
  using KeyGrid = WarpGrid<kKeys, kHeadDim, kWarpCount, kKeysDown>;
  using QueryGrid = WarpGrid<kQueries, kQueryColumns, kWarpCount, kQueriesDown>;

  using KeyTile = SharedTile<kKeys, kHeadDim>;
  using QueryTile = SharedTile<kQueries, kHeadDim>;
  using ScoreTile = SharedTile<kQueries, kKeys>;

  static constexpr int kStageBytes = 2 * QueryTile::kBytes + kQueries * sizeof(float2);
  static constexpr int kSharedBytes =
      2 * KeyTile::kBytes + 2 * ScoreTile::kBytes + kStages * kStageBytes;

  static constexpr Geometry kGeometry =
      backward_geometry(kDim, kWarpCount, kQueries, kKeys, kStages, kBlockCount);
  static_assert(kGeometry.threads == kThreads && kGeometry.shared_bytes == kSharedBytes,
                "the host must launch this block");

  static FLASH_DEVICE KeyTile keys() { return {ptx::dynamic_shared_address()}; }
  static FLASH_DEVICE KeyTile values() { return {keys().base + KeyTile::kBytes}; }
  static FLASH_DEVICE ScoreTile weights() { return {values().base + KeyTile::kBytes}; }
  static FLASH_DEVICE ScoreTile dscores() { return {weights().base + ScoreTile::kBytes}; }
  static FLASH_DEVICE QueryTile queries(int stage) {
    return {dscores().base + ScoreTile::kBytes + stage * kStageBytes};
  }
  static FLASH_DEVICE QueryTile douts(int stage) {
    return {queries(stage).base + QueryTile::kBytes};
  }
  static FLASH_DEVICE uint32_t row_terms(int stage) {
    return douts(stage).base + QueryTile::kBytes;
  }
};

}  // namespace flash
