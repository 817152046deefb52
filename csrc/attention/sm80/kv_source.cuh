// Where the portable kernels find their keys and values, and how the forward loop multiplies by
// them.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// For keys and values of the queries' own type.
struct PlainOperands {
  template <typename Tile>
  static FLASH_DEVICE auto query_operand(Tile tile, int row) {
    return left_operand<Sum::kAlongRows>(tile, row);
  }

  template <typename Tile>
  static FLASH_DEVICE auto key_operand(Tile tile) {
    return right_operand<Sum::kAlongRows>(tile, 0);
  }

  template <typename Tile>
  static FLASH_DEVICE auto value_operand(Tile tile, int column) {
    return right_operand<Sum::kDownColumns>(tile, column);
  }

  // Undoes whatever the operands changed in the output.
  template <typename Output>
  static FLASH_DEVICE void restore_output(Output&) {}
};

// One KV head of one sequence, whose rows are evenly spaced.
template <typename T, int kThreads>
class StridedKv : public PlainOperands {
 public:
  using Problem = Params;

  FLASH_DEVICE StridedKv(const Params& p, Span keys, int kv_head)
      : p_(p), k_(keys.at<const T>(p.k, 0, kv_head)), v_(keys.at<const T>(p.v, 0, kv_head)) {}

  // Both start copying rows from `first` on. Rows from `end` on are not read, and become zero.
  template <typename Tile>
  FLASH_DEVICE void load_keys(Tile tile, int first, int end) const {
    load(tile, k_, p_.k.row_stride, p_.head_dim, first, end);
  }

  template <typename Tile>
  FLASH_DEVICE void load_values(Tile tile, int first, int end) const {
    load(tile, v_, p_.v.row_stride, p_.value_dim, first, end);
  }

 private:
  template <typename Tile>
  FLASH_DEVICE void load(Tile tile, const T* rows, int64_t stride, int columns, int first,
                         int end) const {
    load_tile_async<kThreads>(tile, StridedRows<const T>{rows + first * stride, stride},
                              end - first, columns);
  }

  const Params& p_;
  const T* k_;
  const T* v_;
};

}  // namespace flash
