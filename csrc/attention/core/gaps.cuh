// Clears the gaps that gaps.h defines. Warps that are numbered from 0 to `warps` share the work.
#pragma once

#include "csrc/attention/core/gaps.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

struct GapClearer {
  uint32_t warp, warps;

  // For the blocks of a grid from `first` on.
  static FLASH_DEVICE GapClearer from_block(uint32_t first) {
    return {((blockIdx.x - first) * blockDim.x + threadIdx.x) / 32,
            (gridDim.x - first) * blockDim.x / 32};
  }

  // `tensor` has 16-bit elements. A gap's `lse`, if that is given, becomes -infinity.
  FLASH_DEVICE void clear(const Sequences& sequences, const View& tensor, int heads, int columns,
                          const View& lse = {}) const {
    if (!sequences.may_leave_gaps()) return;
    const uint32_t runs = ceil_div(sequences.rows, kGapRows);
#pragma unroll 1
    for (uint32_t run = warp; run < sequences.entries() * runs; run += warps) {
      const int entry = run / runs, first = run % runs * kGapRows, own = first + lane_index();
      uint32_t gaps =
          __ballot_sync(ptx::kWholeWarp, own < sequences.rows && !sequences.holds(entry, own));
#pragma unroll 1
      for (; gaps != 0; gaps &= gaps - 1) {
        clear_row(entry, first + __ffs(gaps) - 1, tensor, heads, columns / 8, lse);
      }
    }
  }

  FLASH_DEVICE void clear_output(const Params& p) const {
    clear(query_sequences(p), p.out, p.heads, p.value_dim, p.lse);
  }

 private:
  static FLASH_DEVICE void clear_row(int entry, int row, const View& tensor, int heads,
                                     uint32_t chunks, const View& lse) {
#pragma unroll 1
    for (uint32_t index = lane_index(); index < heads * chunks; index += 32) {
      const int head = index / chunks, chunk = index % chunks;
      reinterpret_cast<uint4*>(tensor.at<uint16_t>(entry, row, head))[chunk] = {};
      if (lse.data && chunk == 0) *lse.at<float>(entry, row, head) = -kInfinity;
    }
  }
};

}  // namespace flash
