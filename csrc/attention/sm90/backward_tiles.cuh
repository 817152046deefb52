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

// Passes additions to BackwardPlan::turns from one thread to one of another warp. Each needs a
// fence, which takes a third of a step. Lives in shared memory.
class TurnCounts {
 public:
  FLASH_DEVICE void init() { ring_.init(1, 1); }

  // The sender counts its `turn` from 0. A `count` of zero is the last.
  FLASH_DEVICE void send(uint32_t turn, uint32_t tile, uint32_t count) {
    ring_.wait_until_free(turn);
    slots_[ring_.stage(turn)] = {tile, count};
    ptx::arrive(ring_.full_barrier(turn));
  }

  FLASH_DEVICE void publish_all(int* turns) const {
#pragma unroll 1
    for (uint32_t turn = 0;; ++turn) {
      ring_.wait_until_full(turn);
      const auto [tile, count] = slots_[ring_.stage(turn)];
      if (count == 0) return;
      ring_.release_thread(turn);
      ptx::add_to_flag(turns + tile, count);
    }
  }

 private:
  Ring<2> ring_;
  uint2 slots_[2];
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
      tasks.init(Block::kTaskReaders - 1);  // All but the warp of TurnCounts.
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
// With `kLagDq`, a step of a plain call computes the dQ of the step before. The warpgroups then
// need not wait for each other, but a task ends later.
template <int kDim, int kValueDim, int kQueries, int kStages, int kKeyStages, bool kBulkDq,
          bool kPlain, bool kLagDq = false>
struct BackwardTiles : SweepTiles<kDim, kValueDim, kQueries, kStages, kKeyStages> {
  using Base = typename BackwardTiles::SweepTiles;
  static constexpr bool kOnlyValues = false;
  static constexpr bool kWithValues = !has_value_sweep(kDim, kValueDim, kPlain);
  static constexpr bool kAddDqInBulk = kBulkDq;
  static constexpr bool kLags = kLagDq && kPlain;
  static_assert(!kLags || !Base::kWide, "wide heads lack the registers for that");

  struct Shared {
    typename Base::KeyTile::Storage keys[kKeyStages];
    typename PanelTile<kBackwardKeys, kValueDim>::Storage values[kKeyStages];
    typename Base::QueryTile::Storage queries[kStages];
    typename Base::DoutTile::Storage douts[kStages];
    // Steps alternate between two tiles of dS, so one barrier is enough.
    typename PanelTile<kBackwardKeys, kQueries>::Storage dscores[2];
    float4 dq[kBulkDq ? kQueries * kDim / 4 : 1];
    Ring<1> dscore_ring;  // With kLags, full when both warpgroups have written a step's dS.
    Ring<1> dq_ring;
    Ring<1> turn_ring;  // Full when it is this block's turn at the sums.
    TurnCounts counts;
    typename Base::Control control;
  };

  using ValueSweep = ValueSweepTiles<kDim, kValueDim>;
  static constexpr int kSharedBytes =
      greater(sizeof(Shared), kWithValues ? 0 : sizeof(typename ValueSweep::Shared));
  static_assert(kSharedBytes <= kMostSharedBytes, "the tiles must fit sm_90");
};

}  // namespace flash::hopper
