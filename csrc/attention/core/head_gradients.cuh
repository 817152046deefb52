// The gradients of what the score functions read, and of the sinks. The sums for a head's sink and
// its ALiBi slope have a fixed order.
#pragma once

#include "csrc/attention/core/backward_plan.h"
#include "csrc/attention/core/logits.cuh"
#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/softmax.cuh"

namespace flash {

// Passes the gradient of each logit that a warp sees on to the bias and the variant, and adds its
// share of the slope's to its own `slope_sum`, if there is one. `scores` are still dot products,
// `dweights` are dP + y, and `minus_lse(i, j)` is the term x.
template <Features kFeatures, typename Scores, typename Own, typename At, typename Term>
FLASH_DEVICE void add_function_gradients(float* slope_sum, const Scores& scores, Scores dweights,
                                         const Logits& logits, const Own& own, const At& at,
                                         Term minus_lse) {
  // A loop over local memory. Unrolled, it would make the usual steps spill their registers.
  own.bits.apply(dweights, 0);
  float2 pairs[Scores::kLaneRows * Scores::kLaneColumns];
  dweights.for_each(
      [&](int i, int j, float x) { pairs[i * Scores::kLaneColumns + j] = {scores(i, j), x}; });
  const Mask mask = Own::kRowsAre == RowsAre::kKeys ? at.mask.transposed() : at.mask;
  float dslope = 0;
#pragma unroll 1
  for (int i = 0; i < Scores::kLaneRows; ++i) {
    const int row = at.rows.query(Scores::row(i));
    if (row >= mask.queries) break;
    const Range seen = mask.keys_seen(row, row);
#pragma unroll 2
    for (int j = 0; j < Scores::kLaneColumns; ++j) {
      const int column = at.first_column + Scores::first_column() + Scores::column_step(j);
      const auto [dot, dweight] = pairs[i * Scores::kLaneColumns + j];
      if (column < seen.begin || column >= seen.end || dweight == 0) continue;
      const Logit x =
          logit_of<typename Own::Element, kFeatures>(dot, logits, own.extras, at(i, j), 1);
      const float weight = recomputed_weight(x.value, kLog2E, minus_lse(i, j));
      dslope += pass_gradient(weight * dweight, x, own.extras, at(i, j));
    }
  }
  __syncwarp();
  if (!slope_sum) return;
  dslope = warp_sum(dslope);
  if (lane_index() == 0) ptx::add_global(slope_sum, dslope);
}

// Where only Scale and Bias make the logits, dS is the bias's gradient. The rows are keys.
template <typename Scores>
FLASH_DEVICE void add_bias_gradient(const Matrices& dbias, const Scores& dscores, Span queries,
                                    int key_count, HeadRows keys, int first_query) {
  const int key = keys.query(Scores::row(0)), query = first_query + Scores::first_column();
  float* to = dbias.at<float>(queries.batch, keys.first_head, query, key);
#pragma unroll
  for (int j = 0; j < Scores::kLaneColumns; ++j) {
#pragma unroll
    for (int i = 0; i < Scores::kLaneRows; ++i) {
      if (Scores::column_step(j) < queries.length - query && 8 * i < key_count - key) {
        ptx::add_global(to + 8 * i * dbias.strides[3], dscores(i, j));
      }
    }
    const int rows = Scores::column_step(j + 1) - Scores::column_step(j);
    to = ptx::add_bytes(to, rows * sizeof(float) * dbias.strides[2]);
  }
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
    const float* terms = plan.row_terms + 2 * plan.dq.rows.first(queries, head);
    const float sink = p.sink(batch, head);
    store_sum(p.dsinks.at<float>(batch, 0, head), queries.length, [&](int row) {
      return recomputed_weight(sink, 1, terms[place_of(Term::kX, row)]) *
             terms[place_of(Term::kY, row)];
    });
  }
  if (p.dslopes.data) {
    const Span keys = key_sequences(p).span(batch);
    const int tile_keys = plan.dk.rows.tile_rows();
    const float* sums = plan.slope_sum_of(keys, head, 0, tile_keys, 0);
    store_sum(p.dslopes.at<float>(batch, 0, head),
              ceil_div(keys.length, tile_keys) * kMostScoreWarps,
              [&](int index) { return sums[index]; });
  }
}

}  // namespace flash
