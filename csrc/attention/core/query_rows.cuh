// Which query, of which head, each row of a tile holds.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/common/shared_tile.cuh"

namespace flash {

// Successive queries of one head.
struct HeadRows {
  int first;
  int first_head;

  FLASH_DEVICE int query(int row) const { return first + row; }
  FLASH_DEVICE int head(int) const { return first_head; }
  FLASH_DEVICE HeadRows from(int row) const { return {first + row, first_head}; }

  // These rows of a tensor.
  template <typename T>
  FLASH_DEVICE StridedRows<T> of(const View& view, Span queries) const {
    return {queries.at<T>(view, first, first_head), view.row_stride};
  }
};

// Each query of all `group` heads that share a KV head, so that they read its keys once.
struct GroupRows {
  int first;
  int first_head;
  uint32_t group;

  FLASH_DEVICE int query(int row) const { return (first + row) / group; }
  FLASH_DEVICE int head(int row) const { return first_head + (first + row) % group; }
  FLASH_DEVICE GroupRows from(int row) const { return {first + row, first_head, group}; }

  template <typename T>
  FLASH_DEVICE auto of(const View& view, Span queries) const {
    const auto locate = [*this, &view, queries](int row) {
      return queries.at<T>(view, query(row), head(row));
    };
    return ScatteredRows<decltype(locate)>{locate};
  }
};

}  // namespace flash
