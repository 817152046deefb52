// The Hopper forward pass's source of keys or values, for a paged cache.
#pragma once

#include "csrc/attention/sm90/arguments.h"
#include "csrc/paged/core/params.h"

namespace flash::hopper {

// Takes the place of a TileSource. TMA copies a tile as boxes of rows that lie in one page each. It
// fills a box with zeros if the page index is out of range. Without a table, a tile is one box.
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
  bool packed;

  FLASH_HOST_DEVICE int row_alignment() const { return table ? box_rows : 1; }
};

inline bool map_like_k(PageSource& source, const View& view, int columns, const PagedParams& p,
                       int tile_rows) {
  // The largest power of two that divides all three.
  const int all = p.page_rows.value | tile_rows | PageSource::kMostRows;
  const int box_rows = p.block_table ? all & -all : tile_rows;
  const bool packed = !p.block_table && p.cu_seqlens_k;
  source = {{}, p.block_table, p.table_stride, p.page_rows, box_rows, tile_rows / box_rows, packed};
  if (p.k_rows == 0 || box_rows < PageSource::kFewestRows || (p.block_table && p.cache_leftpad)) {
    return false;
  }
  return encode_tensor_map(source.map, view.data, columns, {p.page_rows.value, view.row_stride},
                           {p.kv_heads, view.head_stride},
                           {packed ? 1 : p.pages, view.batch_stride}, box_rows);
}

}  // namespace flash::hopper
