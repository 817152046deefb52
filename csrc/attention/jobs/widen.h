#pragma once

#include <cuda_fp8.h>

#include "csrc/attention/core/params.h"
#include "csrc/attention/jobs/job.h"

namespace flash {

// Copies e4m3 queries to a contiguous tensor of 16 bits, which is exact. An item is one chunk.
struct Widen {
  View from;
  void* to;
  int entries, rows, heads, chunks;

  FLASH_HOST_DEVICE int64_t count() const { return int64_t{entries} * rows * heads * chunks; }

  template <typename T>
  FLASH_HOST_DEVICE void run(int64_t item) const {
    Chunk<T>& result = static_cast<Chunk<T>*>(to)[item];
    const int chunk = take_index(item, chunks), head = take_index(item, heads);
    const int row = take_index(item, rows), entry = static_cast<int>(item);
    const auto narrow =
        reinterpret_cast<const Chunk<__nv_fp8_e4m3>*>(from.at<uint8_t>(entry, row, head))[chunk];
    Chunk<T> wide;
    for (int i = 0; i < Chunk<T>::kSize; ++i) wide.at[i] = T(float(narrow.at[i]));
    result = wide;
  }
};

}  // namespace flash
