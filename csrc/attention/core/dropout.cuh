// Dropout on a warp's matrix of weights. Its first query and its first key are multiples of 16.
#pragma once

#include "csrc/attention/core/dropout.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// Calls `visit(i, j, kept)` for each element. With `kTransposed`, the matrix has a key in each row.
template <typename Scores, bool kTransposed = false, typename Visit>
FLASH_DEVICE void draw_dropout(const DropoutNoise& noise, int first_query, int first_key,
                               Visit visit) {
#pragma unroll
  for (int m = 0; m < Scores::kRows / 16; ++m) {
#pragma unroll
    for (int n = 0; n < Scores::kColumns / 16; ++n) {
      const auto words = noise.block(first_query / 16 + (kTransposed ? n : m),
                                     first_key / 16 + (kTransposed ? m : n), lane_index());
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        const int down = part % 2, right = part / 2;
        const uint32_t word =
            kTransposed ? ptx::transpose_matrix(words.at[right + 2 * down]) : words.at[part];
        visit(2 * m + down, 4 * n + 2 * right, noise.keeps(word, 0));
        visit(2 * m + down, 4 * n + 2 * right + 1, noise.keeps(word, 1));
      }
    }
  }
}

// For the forward pass, which scales its output and not the weights.
template <typename Scores>
FLASH_DEVICE void drop_weights(Scores& weights, const Dropout& dropout, int batch, int head,
                               int first_query, int first_key) {
  if (!dropout.seeds) return;
  draw_dropout<Scores>(DropoutNoise(dropout, batch, head), first_query, first_key,
                       [&](int i, int j, bool kept) { weights(i, j) = kept ? weights(i, j) : 0; });
}

// The same for 16 rows of weights that are already rounded, as blocks of a left operand.
template <int kBlocks>
FLASH_DEVICE void drop_weights(uint32_t (&blocks)[kBlocks][4], const Dropout& dropout, int batch,
                               int head, int first_query, int first_key) {
  if (!dropout.seeds) return;
  const DropoutNoise noise(dropout, batch, head);
#pragma unroll
  for (int n = 0; n < kBlocks; ++n) {
    const auto words = noise.block(first_query / 16, first_key / 16 + n, ptx::unhoisted_lane());
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      if (!noise.keeps(words.at[part], 0)) blocks[n][part] &= 0xffff0000;
      if (!noise.keeps(words.at[part], 1)) blocks[n][part] &= 0x0000ffff;
    }
  }
}

// For the backward pass, which drops the same elements of two matrices at different times.
template <typename Scores, bool kTransposed>
class DropoutMask {
 public:
  FLASH_DEVICE DropoutMask(const Dropout& dropout, int batch, int head, int first_query,
                           int first_key)
      : dropout_(dropout) {
    if (!dropout.seeds) return;
    draw_dropout<Scores, kTransposed>(
        DropoutNoise(dropout, batch, head), first_query, first_key,
        [&](int i, int j, bool kept) { kept_[place(i, j) / 32] |= kept ? bit(i, j) : 0; });
  }

  FLASH_DEVICE void apply(Scores& matrix) const {
    if (!dropout_.seeds) return;
    matrix.for_each([&](int i, int j, float& x) {
      x *= kept_[place(i, j) / 32] & bit(i, j) ? dropout_.scale : 0;
    });
  }

 private:
  static FLASH_DEVICE constexpr int place(int i, int j) { return i * Scores::kLaneColumns + j; }
  static FLASH_DEVICE constexpr uint32_t bit(int i, int j) { return 1u << place(i, j) % 32; }

  const Dropout& dropout_;
  uint32_t kept_[ceil_div(Scores::kLaneRows * Scores::kLaneColumns, 32)] = {};
};

}  // namespace flash
