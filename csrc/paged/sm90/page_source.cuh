// The Hopper forward pass's source of keys or values, for a paged cache.
#pragma once

#include "csrc/attention/sm90/tile_loader.cuh"
#include "csrc/paged/core/params.h"

namespace flash::hopper {

// Takes the place of a TileSource. TMA copies a tile as boxes of rows that lie in one page each. It
// fills a box with zeros if the page index is out of range.
class PageSource {
 public:
  using Problem = PagedParams;
  static constexpr int kRowAlignment = 16;

  // Smaller pages would take too many copies.
  static constexpr int kFewestRows = 8;

  bool map_like_k(const View& view, const PagedParams& p, int tile_rows) {
    table_ = p.block_table;
    table_stride_ = p.table_stride;
    page_shift_ = p.page_shift;
    box_rows_ = lesser(p.page_rows(), kRowAlignment);
    boxes_ = tile_rows / box_rows_;
    return box_rows_ >= kFewestRows &&
           encode_tensor_map(map_, view.data, p.head_dim, {p.page_rows(), view.row_stride},
                             {p.kv_heads, view.head_stride}, {p.pages, view.batch_stride},
                             box_rows_);
  }

  // Each lane finds the page of one box.
  FLASH_DEVICE int locate(Span span, int first) const {
    const int row = first + lane_index() * box_rows_;
    const bool used = lane_index() < boxes_ && row < span.length;
    return used ? __ldg(table_ + span.batch * table_stride_ + (row >> page_shift_)) : -1;
  }

  FLASH_DEVICE bool overruns(Span span) const { return (span.length & (box_rows_ - 1)) != 0; }

  template <typename Tile>
  FLASH_DEVICE void copy(Tile tile, int lane_page, int first, int head, uint32_t barrier) const {
    static_assert(Tile::kRows <= 32 * kFewestRows, "there is a lane for each box");
    if (ptx::elect_one()) ptx::arrive_expecting(barrier, Tile::kBytes);
#pragma unroll 1
    for (int box = 0; box < boxes_; ++box) {
      const int page = __shfl_sync(ptx::kWholeWarp, lane_page, box);
      const int down = box * box_rows_;
      const int row = (first + down) & ((1 << page_shift_) - 1);
      if (ptx::elect_one()) {
#pragma unroll
        for (int panel = 0; panel < Tile::kPanels; ++panel) {
          ptx::copy_box(tile.base + Tile::offset(down, panel * kPanelColumns), &map_,
                        panel * kPanelColumns, row, head, page, barrier);
        }
      }
    }
  }

 private:
  TensorMap map_;
  const int32_t* table_;
  int64_t table_stride_;
  int page_shift_;
  int box_rows_;
  int boxes_;
};

}  // namespace flash::hopper
