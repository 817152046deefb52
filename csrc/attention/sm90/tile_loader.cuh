// How tiles of a sequence get from global to shared memory, by TMA.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/attention/sm90/arguments.h"
#include "csrc/common/sm90/panel_tile.cuh"
#include "csrc/common/sm90/ring.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash::hopper {

// A whole warp calls these three for each tile, and other kinds of source overload them. This one
// comes before the tile is free.
FLASH_DEVICE int locate_tile(const TileSource& source, Span span, int) {
  return source.packed ? 0 : span.batch;
}

// Whether a copy would bring in the rows that follow the span.
FLASH_DEVICE bool overruns(const TileSource& source, Span span) {
  return span.start + span.length < source.rows;
}

template <typename Tile>
FLASH_DEVICE void copy_tile(const TileSource& source, Tile tile, int batch, int row, int head,
                            uint32_t barrier) {
  if (ptx::elect_one()) {
    ptx::arrive_expecting(barrier, Tile::kBytes);
#pragma unroll
    for (int panel = 0; panel < Tile::kPanels; ++panel) {
      ptx::copy_box(tile.panel(panel).base, &source.map, panel * kPanelColumns, row, head, batch,
                    barrier);
    }
  }
}

// One warp's copies.
class TileLoader {
 public:
  // Each lane may clear a part of a tile, and compute-sanitizer wants each to arrive for itself.
  static constexpr int kArrivals = 32;

  // `own_barrier` is for this warp alone, and takes one arrival.
  FLASH_DEVICE explicit TileLoader(uint32_t own_barrier) : own_barrier_(own_barrier) {}

  // Waits for the ring's tile of this turn. Fills it with the span's rows from `first` on, and with
  // zeros past its end. That makes kArrivals on the tile's barrier.
  template <typename Storage, int kStages, typename Source>
  FLASH_DEVICE void load(const Storage* tiles, const Ring<kStages>& ring, uint32_t turn,
                         const Source& source, Span span, int first, int head) {
    load(tiles, ring, turn, source, span, first, head, locate_tile(source, span, first));
  }

  // The same, given what locate_tile() returns.
  template <typename Storage, int kStages, typename Source>
  FLASH_DEVICE void load(const Storage* tiles, const Ring<kStages>& ring, uint32_t turn,
                         const Source& source, Span span, int first, int head, int place) {
    const auto tile = tiles[ring.stage(turn)].tile();
    const uint32_t full_barrier = ring.full_barrier(turn);
    ring.wait_until_free(turn);

    // TMA zeroes only what lies outside the tensor. Rows of the next sequence, or unused rows of a
    // cache, may hold NaN, which a weight of zero would not remove.
    const int rows = span.length - first;
    const bool trim = rows < tile.kRows && overruns(source, span);
    copy_tile(source, tile, place, span.start + first, head, trim ? own_barrier_ : full_barrier);
    if (trim) {
      ptx::wait_phase(own_barrier_, parity_);
      parity_ ^= 1;
      clear_from(tile, greater(rows, 0));
      ptx::fence_async_proxy();
    }
    if (trim || lane_index() > 0) ptx::arrive(full_barrier);
  }

 private:
  template <typename Tile>
  static FLASH_DEVICE void clear_from(Tile tile, int row) {
    using Panel = typename Tile::Panel;
#pragma unroll 1
    for (int at = row * Panel::kPitch + 16 * lane_index(); at < Panel::kBytes; at += 16 * 32) {
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels; ++panel) {
        ptx::store_shared(tile.panel(panel).base + at, uint4{});
      }
    }
  }

  uint32_t own_barrier_;
  uint32_t parity_ = 0;
};

}  // namespace flash::hopper
