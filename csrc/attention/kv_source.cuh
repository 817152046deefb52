// How tiles of keys and values get from global to shared memory.
#pragma once

#include "csrc/attention/sequence.h"
#include "csrc/common/shared_tile.cuh"

namespace flash {

// One KV head of one sequence, whose rows are evenly spaced.
template <typename T, int kThreads>
class StridedKv {
 public:
  FLASH_DEVICE StridedKv(const Params& p, Span keys, int kv_head)
      : p_(p), k_(keys.at<const T>(p.k, 0, kv_head)), v_(keys.at<const T>(p.v, 0, kv_head)) {}

  // Both start copying rows from `first` on. Rows from `end` on are not read, and become zero.
  template <typename Tile>
  FLASH_DEVICE void load_keys(Tile tile, int first, int end) const {
    load(tile, k_, p_.k.row_stride, first, end);
  }

  template <typename Tile>
  FLASH_DEVICE void load_values(Tile tile, int first, int end) const {
    load(tile, v_, p_.v.row_stride, first, end);
  }

 private:
  template <typename Tile>
  FLASH_DEVICE void load(Tile tile, const T* rows, int64_t stride, int first, int end) const {
    load_tile_async<kThreads>(tile, StridedRows<const T>{rows + first * stride, stride},
                              end - first, p_.head_dim);
  }

  const Params& p_;
  const T* k_;
  const T* v_;
};

}  // namespace flash
