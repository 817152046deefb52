// The work of a block of the kernels for few queries. The heads of a group share a tile, so that
// each key is read once, and several blocks share the keys, so that a small batch fills the card.
#pragma once

#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/schedule.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

struct GroupTile {
  Span queries, keys;
  GroupRows rows;
  int row_count;
  int kv_head;
  int split, splits;

  FLASH_DEVICE Mask mask(const Params& p) const { return mask_of(p, queries.length, keys.length); }

  // The splits divide the keys that this tile sees, however long the cache is. They start on a
  // multiple of `alignment`, which is a power of two.
  FLASH_DEVICE Range own_keys(const Params& p, int tile_keys, int alignment = 1) const {
    const Range seen = mask(p).keys_seen(rows.query(0), rows.query(row_count - 1));
    return split_keys({seen.begin & -alignment, seen.end}, tile_keys, split, splits);
  }
};

// Where a split leaves its results for the merge: floats, by query and head.
struct SplitResults {
  View outs, lses;
};

// Writes a warp's first `row_count` of `rows`, from `column` on. Each lane passes the log-sum-exp
// of its rows, in base 2.
template <typename Output>
FLASH_DEVICE void store_split(const SplitResults& to, GroupRows rows, int row_count, int column,
                              const Output& out, const float (&lses)[Output::kLaneRows]) {
  column += Output::first_column();
#pragma unroll
  for (int i = 0; i < Output::kLaneRows; ++i) {
    const int row = Output::row(i);
    if (row >= row_count) continue;
    const int query = rows.query(row), head = rows.head(row);
    if (column == 0) *to.lses.at<float>(0, query, head) = lses[i];
    float* first = to.outs.at<float>(0, query, head) + column;
#pragma unroll
    for (int j = 0; j < Output::kLaneColumns; j += 2) {
      *reinterpret_cast<float2*>(first + Output::column_step(j)) = {out(i, j), out(i, j + 1)};
    }
  }
}

}  // namespace flash
