// From dot products to masked logits, in a warp's registers. `rows` names the queries of the
// matrix (see query_rows.cuh), and `first_key` is the key of its first column.
#pragma once

#include "csrc/attention/core/mask.h"
#include "csrc/attention/core/params.h"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

// Applies `descale`, the scale, the soft cap and ALiBi. Under a soft cap, calls
// `on_cap(i, j, derivative)` with the derivative of the cap at each element.
template <typename Scores, typename Rows, typename OnCap>
FLASH_DEVICE void make_logits(Scores& scores, const Logits& logits, const Mask& mask, int batch,
                              Rows rows, int first_key, float descale, OnCap on_cap) {
  if (logits.cap != 0) {
    scores.for_each([&](int i, int j, float& x) {
      x = ptx::tanh(x * (descale * logits.cap_scale));
      on_cap(i, j, 1 - x * x);
    });
  }
  const float factor = logits.cap != 0 ? logits.cap : descale * logits.scale;
  scores.scale(factor);
  if (logits.alibi_slopes.data == nullptr) return;
#pragma unroll
  for (int i = 0; i < Scores::kLaneRows; ++i) {
    const int row = Scores::row(i);
    const float slope = kLog2E * *logits.alibi_slopes.at<const float>(batch, 0, rows.head(row));
    const float distance = mask.diagonal(rows.query(row)) - first_key - Scores::first_column();
#pragma unroll
    for (int j = 0; j < Scores::kLaneColumns; ++j) {
      scores(i, j) -= slope * fabsf(distance - Scores::column_step(j));
    }
  }
}

// Whether apply_mask would change any element.
template <typename Scores, typename Rows>
FLASH_DEVICE bool needs_mask(const Mask& mask, Rows rows, int first_key) {
  const Range seen = mask.keys_seen_by_all(rows.query(0), rows.query(Scores::kRows - 1));
  return first_key < seen.begin || first_key + Scores::kColumns > seen.end;
}

// Sets the scores of hidden keys to -infinity.
template <typename Scores, typename Rows>
FLASH_DEVICE void apply_mask(Scores& scores, const Mask& mask, Rows rows, int first_key) {
  constexpr int kRun = 32;  // A lane's columns, one for each bit of a word.
#pragma unroll
  for (int i = 0; i < Scores::kLaneRows; ++i) {
    const int query = rows.query(Scores::row(i));
    const Range seen = mask.keys_seen(query, query);
#pragma unroll
    for (int run = 0; run < Scores::kLaneColumns; run += kRun) {
      const int run_key = first_key + Scores::first_column() + Scores::column_step(run);
      const auto columns_before = [run_key](int key) {
        const int step = clamp(key - run_key, 0, Scores::column_step(kRun));
        return __funnelshift_lc(~0u, 0u, step / 8 * 2 + lesser(step % 8, 2));
      };
      const uint32_t visible = columns_before(seen.end) & ~columns_before(seen.begin);
#pragma unroll
      for (int j = run; j < lesser(run + kRun, Scores::kLaneColumns); ++j) {
        if ((visible & (1u << (j - run))) == 0) scores(i, j) = -kInfinity;
      }
    }
  }
}

FLASH_DEVICE bool only_scales(const Logits& logits, float descale) {
  return logits.plain && logits.scale * descale > 0;
}

// Makes and masks the logits of a forward pass. Returns a positive factor that they still lack.
template <Features kFeatures, typename Scores, typename Rows>
FLASH_DEVICE float mask_scores(Scores& scores, const Logits& logits, const Mask& mask, int batch,
                               Rows rows, int first_key, float descale) {
  float factor = logits.scale;
  if constexpr (kFeatures != Features::kPlain) {
    factor *= descale;
    if (!only_scales(logits, descale)) {
      make_logits(scores, logits, mask, batch, rows, first_key, descale, [](int, int, float) {});
      factor = 1;
    }
  }
  if (needs_mask<Scores>(mask, rows, first_key)) apply_mask(scores, mask, rows, first_key);
  return factor;
}

}  // namespace flash
