// The first kernel of the backward pass. It clears dQ's sums, or with `relays` the rows of dQ that
// see no key, and finds two terms for each query:
//   x = -lse in base 2, so that a weight is P = 2^(logit + x);
//   y = dlse - dot(dO, O), so that a logit's gradient is P * (dP + y).
// Padding, and queries that see no key, get x = -infinity, so all their weights are zero.
// The blocks after those for the tiles clear the gaps of the gradients.
#pragma once

#include "csrc/attention/core/audit.cuh"
#include "csrc/attention/core/gaps.cuh"
#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/core/mask.h"

namespace flash {

template <typename T>
FLASH_DEVICE float dot_chunk(const T* a, const T* b) {
  const uint4 left = *reinterpret_cast<const uint4*>(a);
  const uint4 right = *reinterpret_cast<const uint4*>(b);
  const auto dot_pair = [](uint32_t left_pair, uint32_t right_pair) {
    const float2 u = ptx::unpack<T>(left_pair);
    const float2 v = ptx::unpack<T>(right_pair);
    return u.x * v.x + u.y * v.y;
  };
  return (dot_pair(left.x, right.x) + dot_pair(left.y, right.y)) +
         (dot_pair(left.z, right.z) + dot_pair(left.w, right.w));
}

template <typename T, int kHeadDim>
FLASH_DEVICE void prepare_rows(const BackwardParams& p, const BackwardPlan& plan) {
  wait_for_previous_kernel();
  admit_next_kernel();
  const PaddedRows& padded = plan.dq.rows;
  if (blockIdx.x == 0 && threadIdx.x < kMostSweeps) plan.counters[threadIdx.x] = 0;
  if (blockIdx.x >= padded.blocks()) {
    const GapClearer gaps = GapClearer::from_block(padded.blocks());
    gaps.clear(query_sequences(p), p.dq, p.heads, p.head_dim);
    gaps.clear(key_sequences(p), p.dk, p.kv_heads, p.head_dim);
    gaps.clear(key_sequences(p), p.dv, p.kv_heads, p.value_dim);
    return;
  }
  const auto [queries, head, first] = padded.tile_of(blockIdx.x);
  if (first >= queries.length) return;
  const int64_t first_padded = padded.first(queries, head) + first;

  if (plan.turns && threadIdx.x == 0) plan.turns[first_padded / padded.tile_rows()] = 0;

  // Four lanes share a row.
  const Mask mask = mask_of(p, queries.length, key_sequences(p).span(queries.batch).length);
#pragma unroll 1
  for (int row = threadIdx.x / 4; row < padded.tile_rows(); row += kPrepareThreads / 4) {
    const int query = first + row;
    const bool exists = query < queries.length;
    float dot = 0;
#pragma unroll
    for (int step = 0; step < kHeadDim; step += 32) {
      const int column = step + threadIdx.x % 4 * 8;
      if (exists && column < p.value_dim) {
        dot += dot_chunk(queries.at<const T>(p.dout, query, head) + column,
                         queries.at<const T>(p.out, query, head) + column);
      }
    }
    if (plan.relays && exists && mask.keys_seen(query, query).length() == 0) {
      uint4* const dq = reinterpret_cast<uint4*>(queries.at<T>(p.dq, query, head));
#pragma unroll 1
      for (int chunk = threadIdx.x % 4; chunk < p.head_dim / 8; chunk += 4) dq[chunk] = {};
    }
    dot = row_sum(dot);
    if (threadIdx.x % 4 != 0) continue;
    const float lse = exists ? *queries.at<float>(p.lse, query, head) : -kInfinity;
    float2 terms{-kInfinity, 0};
    if (lse != -kInfinity) {
      const float dlse = p.dlse.data ? *queries.at<float>(p.dlse, query, head) : 0;
      terms = {-lse * kLog2E, dlse - dot};
    }
    plan.row_terms[2 * first_padded + place_of(Term::kX, row)] = terms.x;
    plan.row_terms[2 * first_padded + place_of(Term::kY, row)] = terms.y;
  }

  if (plan.relays) return;
#pragma unroll 1
  for (int part = 0; part < plan.dq.parts; ++part) {
    float4* sums =
        reinterpret_cast<float4*>(GradientSums<kHeadDim>::at(plan.dq, part, first_padded, 0));
#pragma unroll 1
    for (int index = threadIdx.x; index < padded.tile_rows() * kHeadDim / 4;
         index += kPrepareThreads) {
      sums[index] = {};
    }
  }
}

}  // namespace flash
