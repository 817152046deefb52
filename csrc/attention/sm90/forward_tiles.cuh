// The shape of a Hopper forward block, its tasks and its shared memory.
#pragma once

#include "csrc/attention/sm90/roles.cuh"
#include "csrc/attention/sm90/task_queue.cuh"

namespace flash::hopper {

// One tile of queries of one head.
struct ForwardTask {
  Span queries, keys;
  int head;
  int first_query;
  int end_query;  // The tile's rows from here on are computed, but not stored.
  int first_key;
  int steps;  // Tiles of keys. At least one, which the mask may hide completely.
};

// Each of `kGroupCount` warpgroups owns 64 queries, and all walk the keys `kKeyCount` at a time.
// `kStageCount` tiles of keys, and as many of values, are in shared memory or on their way. With
// `kTurns` the warpgroups start their products in a fixed rotation.
template <int kDim, int kValueDim, int kGroupCount, int kKeyCount, int kStageCount, bool kTurns>
struct ForwardTiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kColumns = lesser(kValueDim, kMostOutputColumns);
  static constexpr int kGroups = kGroupCount;
  static constexpr int kRows = kGroups * kWarpgroupRows;
  static constexpr int kKeys = kKeyCount;
  static constexpr int kStages = kStageCount;
  static constexpr bool kTakeTurns = kTurns;
  static_assert(kStages >= 2, "a step reads one tile while the next arrives");

  using Block = Roles<kGroups>;
  using QueryTile = PanelTile<kRows, kHeadDim>;
  using KeyTile = PanelTile<kKeys, kHeadDim>;
  using ValueTile = PanelTile<kKeys, kColumns>;

  // The next task's queries get a tile of their own if there is room.
  static constexpr int kQueryStages =
      2 * QueryTile::kBytes + kStages * (KeyTile::kBytes + ValueTile::kBytes) < kMostSharedBytes
          ? 2
          : 1;

  struct Shared {
    typename QueryTile::Storage queries[kQueryStages];
    typename KeyTile::Storage keys[kStages];
    typename ValueTile::Storage values[kStages];
    Ring<kQueryStages> query_ring;
    Ring<kStages> key_ring, value_ring;
    TaskQueue<ForwardTask> tasks;
    Block block;
  };
  static_assert(sizeof(Shared) <= kMostSharedBytes, "the tiles must fit sm_90");
};

}  // namespace flash::hopper
