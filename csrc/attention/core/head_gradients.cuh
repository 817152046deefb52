// The gradients of the numbers that each head has: its sink, and its ALiBi slope. Their sums have
// a fixed order.
#pragma once

#include "csrc/attention/core/backward_plan.h"
#include "csrc/attention/core/mask.h"
#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/softmax.cuh"

namespace flash {

// Adds a warp's share of the slope's gradient, -dS * distance, to its own `sum`. `scores` are still
// dot products, and `dweights` are dP + y. `for_each(visit)` calls `visit(i, j, row terms)` for
// each element. The distance is symmetric, so the rows may be keys if `mask` is transposed too.
template <typename Scores, typename ForEach>
FLASH_DEVICE void add_slope_gradient(float* sum, const Scores& scores, const Scores& dweights,
                                     const Logits& logits, const Mask& mask, int batch,
                                     HeadRows rows, int first_column, ForEach for_each) {
  const float slope = kLog2E * *logits.alibi_slopes.at<const float>(batch, 0, rows.first_head);
  float own = 0;
  for_each([&](int i, int j, float2 terms) {
    const int row = rows.query(Scores::row(i));
    const int column = first_column + Scores::first_column() + Scores::column_step(j);
    const Range seen = mask.keys_seen(row, row);
    const float distance = fabsf(mask.diagonal(row) - column), x = scores(i, j);
    const float logit =
        logits.cap != 0 ? logits.cap * ptx::tanh(x * logits.cap_scale) : x * logits.scale;
    const float weight = recomputed_weight(logit - slope * distance, 1, terms.x);
    if (row < mask.queries && column >= seen.begin && column < seen.end) {
      own -= weight * dweights(i, j) * distance;
    }
  });
  own = warp_sum(own);
  if (lane_index() == 0) ptx::add_global(sum, own);
}

// The block writes the sum of `term(index)` below `count`.
template <typename Term>
FLASH_DEVICE void store_sum(float* to, int count, Term term) {
  float sum = 0;
  for (int index = threadIdx.x; index < count; index += kHeadThreads) sum += term(index);
  __shared__ float of_warp[kHeadThreads / 32];
  sum = warp_sum(sum);
  if (lane_index() == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = warp_sum(lane_index() < kHeadThreads / 32 ? of_warp[lane_index()] : 0);
  if (threadIdx.x == 0) *to = sum;
}

// A block takes one head of one sequence, after the main loop.
FLASH_DEVICE void differentiate_head(const BackwardParams& p, const BackwardPlan& plan) {
  const int batch = blockIdx.x / p.heads, head = blockIdx.x % p.heads;
  if (p.dsinks.data) {
    // A sink is a logit whose dP is zero.
    const Span queries = query_span(p, batch);
    const RowTerms* terms = plan.row_terms + plan.dq.rows.first(queries, head);
    const float sink = p.sink(batch, head);
    store_sum(p.dsinks.at<float>(batch, 0, head), queries.length,
              [&](int row) { return recomputed_weight(sink, 1, terms[row].x) * terms[row].y; });
  }
  if (p.dslopes.data) {
    const Span keys = key_sequences(p).span(batch);
    const int tile_keys = plan.dk.rows.tile_rows();
    const float* sums = plan.slope_sums_of(keys, head, 0, tile_keys);
    store_sum(p.dslopes.at<float>(batch, 0, head),
              ceil_div(keys.length, tile_keys) * kMostScoreWarps,
              [&](int index) { return sums[index]; });
  }
}

}  // namespace flash
