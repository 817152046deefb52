// A small attention backward pass, written to be read. It is not fast.
#pragma once

#include <math.h>

#include <cstddef>

#include "aiter/backward_args.h"
#include "aiter/for_each.h"

namespace aiter {

// Computes the three gradients of kRows neighbouring rows of one head. A tile of several rows
// reads each other row of the head once for all of them.
template <int kHeadDim, bool kCausal, int kRows>
struct Gradients {
  BackwardArgs args;

  AITER_KERNEL_CODE void operator()(int tile) const {
    const int first = tile * kRows;
    const int head_start = first - first % args.length;
    float d_q[kRows][kHeadDim] = {}, d_k[kRows][kHeadDim] = {}, d_v[kRows][kHeadDim] = {};
    float own_delta[kRows];
    for (int r = 0; r < kRows; ++r) own_delta[r] = delta(first + r);

    for (int other = head_start; other < head_start + args.length; ++other) {
      const float other_delta = delta(other);
      for (int r = 0; r < kRows; ++r) {
        const Pair as_query = pair(first + r, other, own_delta[r]);
        const Pair as_key = pair(other, first + r, other_delta);
        for (int d = 0; d < kHeadDim; ++d) {
          d_q[r][d] += as_query.d_dot * row(args.k, other)[d];
          d_k[r][d] += as_key.d_dot * row(args.q, other)[d];
          d_v[r][d] += as_key.weight * row(args.d_out, other)[d];
        }
      }
    }

    for (int r = 0; r < kRows; ++r) {
      for (int d = 0; d < kHeadDim; ++d) {
        row(args.d_q, first + r)[d] = d_q[r][d];
        row(args.d_k, first + r)[d] = d_k[r][d];
        row(args.d_v, first + r)[d] = d_v[r][d];
      }
    }
  }

 private:
  // The weight that a query gives a key, and the gradient of their dot product.
  struct Pair {
    float weight, d_dot;
  };

  template <typename T>
  AITER_KERNEL_CODE static T* row(T* array, int index) {
    return array + static_cast<size_t>(index) * kHeadDim;
  }

  AITER_KERNEL_CODE static float dot(const float* a, const float* b) {
    float sum = 0;
    for (int d = 0; d < kHeadDim; ++d) sum += a[d] * b[d];
    return sum;
  }

  AITER_KERNEL_CODE float delta(int query) const {
    return dot(row(args.out, query), row(args.d_out, query));
  }

  AITER_KERNEL_CODE Pair pair(int query, int key, float query_delta) const {
    if (kCausal && key > query) return {0, 0};
    const float logit = args.scale * dot(row(args.q, query), row(args.k, key));
    const float weight = expf(logit - args.lse[query]);
    const float d_weight = dot(row(args.d_out, query), row(args.v, key));
    return {weight, weight * (d_weight - query_delta) * args.scale};
  }
};

// kRows must divide the length.
template <int kHeadDim, bool kCausal, int kRows>
int gradients(const BackwardArgs& args) {
  const int tiles = args.heads * args.length / kRows;
  return for_each(tiles, args.stream, Gradients<kHeadDim, kCausal, kRows>{args});
}

}  // namespace aiter
