// The shape of a Hopper forward block, and its shared memory.
#pragma once

#include "csrc/attention/sm90/forward_task.cuh"

namespace flash::hopper {

// Each of `kGroupCount` warpgroups owns 64 queries, and all walk the keys `kKeyCount` at a time.
// `kStageCount` tiles of keys, and as many of values, are in shared memory or on their way. With
// `kHold` the warpgroups keep their queries in registers. Tiles that are converted on their way, or
// a bias, take `kOtherBytes` more. `kResident` blocks share a multiprocessor, so that one computes
// while another changes tasks.
template <int kDim, int kValueDim, int kGroupCount, int kKeyCount, int kStageCount, bool kHold,
          int kOtherBytes = 0, int kResident = 1>
struct ForwardTiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kColumns = lesser(kValueDim, kMostOutputColumns);
  static constexpr int kGroups = kGroupCount;
  static constexpr int kRows = kGroups * kWarpgroupRows;
  static constexpr int kKeys = kKeyCount;
  static constexpr int kStages = kStageCount;
  static constexpr bool kHoldQueries = kHold;
  static constexpr bool kOverlaps = kResident == 1;  // Two blocks lack the registers for that.
  static_assert(kOverlaps || !kHold, "nor do they have them for the queries");
  static_assert(kStages >= 2, "a step reads one tile while the next arrives");

  using Block = Roles<kGroups, (kOtherBytes > 0), kResident>;
  using QueryTile = PanelTile<kRows, kHeadDim>;
  using KeyTile = PanelTile<kKeys, kHeadDim>;
  using ValueTile = PanelTile<kKeys, kColumns>;

  // The driver keeps 1 KB for each block.
  static constexpr int kRoom = (kMostSharedBytes + 1024) / kResident - 1024;

  // The next tasks' queries get tiles of their own if there is room.
  static constexpr int kKeyBytes = kStages * (KeyTile::kBytes + ValueTile::kBytes) + kOtherBytes;
  static constexpr int kQueryStages =
      lesser((kRoom - 1 - kKeyBytes) / QueryTile::kBytes, kMostTasksAhead);

  struct Shared {
    typename QueryTile::Storage queries[kQueryStages];
    typename KeyTile::Storage keys[kStages];
    typename ValueTile::Storage values[kStages];
    Ring<kQueryStages> query_ring;
    Ring<kStages> key_ring, value_ring;
    TaskQueue<ForwardTask> tasks;
    Block block;

    // A tile of keys or of values is full after `fills` arrivals.
    FLASH_DEVICE void init(int fills) {
      tasks.init(Block::kTaskReaders);
      // Threads that read queries for themselves each release them.
      query_ring.init(TileLoader::kArrivals, Block::kComputeWarps * (kHoldQueries ? 32 : 1));
      key_ring.init(fills, Block::kComputeWarps);
      value_ring.init(fills, Block::kComputeWarps);
    }
  };
  static_assert(sizeof(Shared) + kOtherBytes <= kRoom, "the tiles must fit sm_90");
};

}  // namespace flash::hopper
