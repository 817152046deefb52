// How tiles of a sequence get from global to shared memory, by TMA.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/common/sm90/panel_tile.cuh"
#include "csrc/common/sm90/ring.cuh"
#include "csrc/common/sm90/tensor_map.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash::hopper {

// q, k, v or dout. A kernel parameter, which must be __grid_constant__.
struct TileSource {
  using Problem = Params;
  static constexpr int kRowAlignment = 1;  // Of the first row of a tile.

  TensorMap map;
  int rows;
  bool packed;

  // Both return false if TMA cannot read the tensor.
  bool map_like_q(const View& view, const Params& p, int tile_rows) {
    return map_rows(view, p, p.batch, p.q_rows, p.heads, tile_rows);
  }

  bool map_like_k(const View& view, const Params& p, int tile_rows) {
    return map_rows(view, p, p.cache_batch, p.k_rows, p.kv_heads, tile_rows);
  }

  // A whole warp calls these three for each tile. This one comes before the tile is free.
  FLASH_DEVICE int locate(Span span, int) const { return packed ? 0 : span.batch; }

  // Whether a copy would bring in the rows that follow the span.
  FLASH_DEVICE bool overruns(Span span) const { return span.start + span.length < rows; }

  template <typename Tile>
  FLASH_DEVICE void copy(Tile tile, int batch, int row, int head, uint32_t barrier) const {
    if (ptx::elect_one()) {
      ptx::arrive_expecting(barrier, Tile::kBytes);
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels; ++panel) {
        ptx::copy_box(tile.panel(panel).base, &map, panel * kPanelColumns, row, head, batch,
                      barrier);
      }
    }
  }

 private:
  bool map_rows(const View& view, const Params& p, int batch, int row_count, int heads,
                int tile_rows) {
    rows = row_count;
    packed = p.cu_seqlens_q != nullptr;
    return encode_tensor_map(map, view.data, p.head_dim, {rows, view.row_stride},
                             {heads, view.head_stride}, {packed ? 1 : batch, view.batch_stride},
                             tile_rows);
  }
};

// One warp's copies.
class TileLoader {
 public:
  // `own_barrier` is for this warp alone, and takes one arrival.
  FLASH_DEVICE explicit TileLoader(uint32_t own_barrier) : own_barrier_(own_barrier) {}

  // Waits for the ring's tile of this turn. Fills it with the span's rows from `first` on, and with
  // zeros past its end. That makes one arrival on the tile's barrier.
  template <typename Storage, int kStages, typename Source>
  FLASH_DEVICE void load(const Storage* tiles, const Ring<kStages>& ring, uint32_t turn,
                         const Source& source, Span span, int first, int head) {
    const auto tile = tiles[ring.stage(turn)].tile();
    const uint32_t full_barrier = ring.full_barrier(turn);
    const int place = source.locate(span, first);
    ring.wait_until_free(turn);

    // TMA zeroes only what lies outside the tensor. Rows of the next sequence, or unused rows of a
    // cache, may hold NaN, which a weight of zero would not remove.
    const int rows = span.length - first;
    const bool trim = rows < tile.kRows && source.overruns(span);
    source.copy(tile, place, span.start + first, head, trim ? own_barrier_ : full_barrier);
    if (!trim) return;
    ptx::wait_phase(own_barrier_, parity_);
    parity_ ^= 1;
    clear_from(tile, greater(rows, 0));
    ptx::fence_async_proxy();
    __syncwarp();
    if (ptx::elect_one()) ptx::arrive(full_barrier);
  }

 private:
  template <typename Tile>
  static FLASH_DEVICE void clear_from(Tile tile, int row) {
    using Panel = typename Tile::Panel;
#pragma unroll 1
    for (int at = row * Panel::kPitch + 16 * lane_index(); at < Panel::kBytes; at += 16 * 32) {
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels; ++panel) {
        ptx::store_shared_zeros(tile.panel(panel).base + at);
      }
    }
  }

  uint32_t own_barrier_;
  uint32_t parity_ = 0;
};

}  // namespace flash::hopper
