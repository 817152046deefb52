// How a TileLoader copies from a PageSource.
#pragma once

#include "csrc/attention/sm90/tile_loader.cuh"
#include "csrc/paged/core/fault.h"
#include "csrc/paged/sm90/page_source.h"

namespace flash::hopper {

// Each lane finds the page of one box.
FLASH_DEVICE int locate_tile(const PageSource& source, Span span, int first) {
  if (!source.table) return source.packed ? 0 : span.batch;
  const int row = first + lane_index() * source.box_rows;
  const bool used = lane_index() < source.boxes && row < span.length;
  return used ? __ldg(source.table + span.batch * source.table_stride +
                      source.page_rows.quotient(row))
              : -1;
}

FLASH_DEVICE bool overruns(const PageSource& source, Span span) {
  return source.table ? (span.length & (source.box_rows - 1)) != 0
                      : span.start + span.length < source.page_rows.value;
}

template <typename Tile>
FLASH_DEVICE void copy_tile(const PageSource& source, Tile tile, int lane_page, int first, int head,
                            uint32_t barrier) {
  static_assert(Tile::kRows <= 32 * PageSource::kFewestRows, "there is a lane for each box");
  if (ptx::elect_one()) ptx::arrive_expecting(barrier, Tile::kBytes);
  const int lane_row =
      source.table ? source.page_rows.remainder(first + lane_index() * source.box_rows) : first;
  constexpr int kAtOnce = Tile::kPanels == 1 ? 2 : 1;  // More would spill.
#pragma unroll kAtOnce
  for (int box = 0; box < source.boxes; ++box) {
    const int page = __shfl_sync(ptx::kWholeWarp, lane_page, box);
    const int row = __shfl_sync(ptx::kWholeWarp, lane_row, box);
    const int down = box * source.box_rows;
    if (ptx::elect_one()) {
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels; ++panel) {
        ptx::copy_box(tile.base + Tile::offset(down, panel * kPanelColumns), &source.map,
                      panel * kPanelColumns, row, head, page, barrier);
      }
    }
  }
}

}  // namespace flash::hopper
