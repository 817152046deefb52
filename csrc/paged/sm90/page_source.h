// The Hopper forward pass's source of keys or values, for a paged cache.
#pragma once

#include "csrc/attention/sm90/arguments.h"
#include "csrc/paged/core/params.h"

namespace flash::hopper {

// Takes the place of a TileSource. TMA copies a tile as boxes of rows that lie in one page each. It
// fills a box with zeros if the page index is out of range.
struct PageSource {
  using Problem = PagedParams;

  // Smaller boxes would take too many copies.
  static constexpr int kFewestRows = 8;
  static constexpr int kMostRows = 64;

  TensorMap map;
  const int32_t* table;
  int64_t table_stride;
  Divisor page_rows;
  int box_rows;
  int boxes;

  FLASH_HOST_DEVICE int row_alignment() const { return box_rows; }
};

inline bool map_like_k(PageSource& source, const View& view, int columns, const PagedParams& p,
                       int tile_rows) {
  // The largest power of two that divides all three.
  const int all = p.page_rows.value | tile_rows | PageSource::kMostRows, box_rows = all & -all;
  source = {{}, p.block_table, p.table_stride, p.page_rows, box_rows, tile_rows / box_rows};
  return p.block_table && !p.cache_leftpad && box_rows >= PageSource::kFewestRows &&
         encode_tensor_map(source.map, view.data, columns, {p.page_rows.value, view.row_stride},
                           {p.kv_heads, view.head_stride}, {p.pages, view.batch_stride}, box_rows);
}

}  // namespace flash::hopper
