// The shape of a Hopper backward block, its tasks and its shared memory.
#pragma once

#include "csrc/attention/sm90/roles.cuh"
#include "csrc/attention/sm90/task_queue.cuh"

namespace flash::hopper {

// One tile of keys, with the query heads that BackwardPlan gives to a block.
struct BackwardTask {
  Span queries, keys;
  int first_head;
  int first_key;
  int first_query;   // A place of `list`.
  int head_steps;    // Tiles of queries in each head. May be zero.
  int previous_end;  // The tiles of keys before this one add to no later queries.
  int next_first;    // Those after it add to no earlier ones.
  int list;

  // Whether this is the first task to add to the tile of dQ at `query`, and whether the last.
  FLASH_DEVICE bool starts_sums(int query) const { return query >= previous_end; }
  FLASH_DEVICE bool ends_sums(int query) const { return query < next_first; }

  // Goes on to the next step. The heads take each tile of queries in turn, so that the tasks of a
  // sequence, however long, come to a tile of dQ after equally many steps.
  FLASH_DEVICE void advance(int& head, int& step, int heads) const {
    if (++head == first_head + heads) head = first_head, ++step;
  }

  // The place of a step. Blocks that take turns go backwards, where under a causal mask they
  // all start with the same tile.
  template <int kQueries>
  FLASH_DEVICE int query(int step, bool backwards) const {
    return first_query + kQueries * (backwards ? head_steps - 1 - step : step);
  }
};

// A block holds kBackwardKeys keys, half in each warpgroup, and walks the queries `kQueryCount` at
// a time. `kStageCount` tiles of queries and `kKeyStageCount` of keys are in shared memory or on
// their way.
template <int kDim, int kValueCount, int kQueryCount, int kStageCount, int kKeyStageCount>
struct SweepTiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kValueDim = kValueCount;
  static constexpr int kQueries = kQueryCount;
  static constexpr int kKeys = kBackwardKeys;
  static constexpr int kStages = kStageCount;
  static constexpr int kKeyStages = kKeyStageCount;

  // Wide tiles may have one stage, so dO has a ring of its own, on which it is free sooner.
  static constexpr bool kWide = kHeadDim > 2 * kPanelColumns;

  using Block = Roles<2>;
  using KeyTile = PanelTile<kKeys, kHeadDim>;
  using QueryTile = PanelTile<kQueries, kHeadDim>;
  using DoutTile = PanelTile<kQueries, kValueDim>;

  // What both kinds of sweep have beside their tiles.
  struct Control {
    alignas(16) float row_terms[kStages][2 * kQueries];
    Ring<kKeyStages> key_ring;
    Ring<kStages> query_ring, dout_ring;
    TaskQueue<BackwardTask> tasks;
    Block block;

    FLASH_DEVICE void init(int key_tiles) {
      tasks.init(Block::kTaskReaders);
      key_ring.init(key_tiles * TileLoader::kArrivals, Block::kComputeWarps);
      // The queries come with their terms. Each thread reads those for itself, so each releases.
      query_ring.init((kWide ? 1 : 2) * TileLoader::kArrivals + 1, 32 * Block::kComputeWarps);
      dout_ring.init(TileLoader::kArrivals, Block::kComputeWarps);
    }
  };
};

// The sweep for dV alone.
template <int kDim, int kValueDim>
struct ValueSweepTiles : SweepTiles<kDim, kValueDim, 64, 2, (kDim < 256 ? 2 : 1)> {
  using Base = typename ValueSweepTiles::SweepTiles;
  static constexpr bool kOnlyValues = true;

  struct Shared {
    typename Base::KeyTile::Storage keys[Base::kKeyStages];
    typename Base::QueryTile::Storage queries[Base::kStages];
    typename Base::DoutTile::Storage douts[Base::kStages];
    typename Base::Control control;
  };
};

// The sweep for dQ and dK, and for dV too unless has_value_sweep(). With `kBulkDq`, dQ goes through
// shared memory and TMA adds it to the sums, in place of the warps. `kPlain` is as in SweepWarp.
template <int kDim, int kValueDim, int kQueries, int kStages, int kKeyStages, bool kBulkDq,
          bool kPlain>
struct BackwardTiles : SweepTiles<kDim, kValueDim, kQueries, kStages, kKeyStages> {
  using Base = typename BackwardTiles::SweepTiles;
  static constexpr bool kOnlyValues = false;
  static constexpr bool kWithValues = !has_value_sweep(kDim, kValueDim, kPlain);
  static constexpr bool kAddDqInBulk = kBulkDq;

  struct Shared {
    typename Base::KeyTile::Storage keys[kKeyStages];
    typename PanelTile<kBackwardKeys, kValueDim>::Storage values[kKeyStages];
    typename Base::QueryTile::Storage queries[kStages];
    typename Base::DoutTile::Storage douts[kStages];
    // Steps alternate between two tiles of dS, so one barrier is enough.
    typename PanelTile<kBackwardKeys, kQueries>::Storage dscores[2];
    float4 dq[kBulkDq ? kQueries * kDim / 4 : 1];
    Ring<1> dq_ring;
    Ring<1> turn_ring;  // Full when it is this block's turn at the sums.
    typename Base::Control control;
  };

  using ValueSweep = ValueSweepTiles<kDim, kValueDim>;
  static constexpr int kSharedBytes =
      greater(sizeof(Shared), kWithValues ? 0 : sizeof(typename ValueSweep::Shared));
  static_assert(kSharedBytes <= kMostSharedBytes, "the tiles must fit sm_90");
};

}  // namespace flash::hopper
