// The Hopper forward pass's source of keys or values, for a paged cache.
#pragma once

#include "csrc/attention/sm90/arguments.h"
#include "csrc/paged/core/params.h"

namespace flash::hopper {

// Takes the place of a TileSource. TMA copies a tile as boxes of rows that lie in one page each. It
// fills a box with zeros if the page index is out of range.
struct PageSource {
  using Problem = PagedParams;
  static constexpr int kRowAlignment = 16;

  // Smaller pages would take too many copies.
  static constexpr int kFewestRows = 8;

  TensorMap map;
  const int32_t* table;
  int64_t table_stride;
  int page_shift;
  int box_rows;
  int boxes;
};

inline bool map_like_k(PageSource& source, const View& view, const PagedParams& p, int tile_rows) {
  const int box_rows = lesser(p.page_rows(), PageSource::kRowAlignment);
  source = {{}, p.block_table, p.table_stride, p.page_shift, box_rows, tile_rows / box_rows};
  return box_rows >= PageSource::kFewestRows &&
         encode_tensor_map(source.map, view.data, p.head_dim, {p.page_rows(), view.row_stride},
                           {p.kv_heads, view.head_stride}, {p.pages, view.batch_stride}, box_rows);
}

}  // namespace flash::hopper
