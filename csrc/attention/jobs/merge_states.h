#pragma once

#include "csrc/attention/core/params.h"
#include "csrc/attention/jobs/job.h"

namespace flash {

// Joins two results of attention. An item is one chunk of one row.
struct MergeStates {
  struct State {
    View out, lse;
  };

  State a, b, merged;
  int batch, rows, heads, chunks;

  FLASH_HOST_DEVICE int64_t count() const { return int64_t{batch} * rows * heads * chunks; }

  template <typename T>
  FLASH_HOST_DEVICE void run(int64_t item) const {
    const int chunk = take_index(item, chunks), head = take_index(item, heads);
    const int row = take_index(item, rows), entry = static_cast<int>(item);
    const auto out_of = [&](const State& state) {
      return reinterpret_cast<Chunk<T>*>(state.out.at<T>(entry, row, head)) + chunk;
    };
    // flash-attn 2 marks a row without keys by plus infinity.
    const auto lse_of = [&](const State& state) {
      const float lse = *state.lse.at<float>(entry, row, head);
      return lse == kInfinity ? -kInfinity : lse;
    };
    const Chunk<T> out_a = *out_of(a), out_b = *out_of(b);
    const float lse_a = lse_of(a), lse_b = lse_of(b), largest = fmaxf(fmaxf(lse_a, lse_b), -3e38f);
    const float weight_a = expf(lse_a - largest), weight_b = expf(lse_b - largest);
    const float sum = weight_a + weight_b;

    // The output of a row without keys may hold anything.
    const auto share = [&](float weight, T x) { return weight == 0 ? 0 : weight / sum * float(x); };
    Chunk<T> out;
    for (int i = 0; i < Chunk<T>::kSize; ++i) {
      out.at[i] = T(share(weight_a, out_a.at[i]) + share(weight_b, out_b.at[i]));
    }
    *out_of(merged) = out;
    if (chunk == 0) *merged.lse.at<float>(entry, row, head) = largest + logf(sum);
  }
};

}  // namespace flash
