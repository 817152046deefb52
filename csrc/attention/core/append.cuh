// Copies new keys and values to the end of each sequence in a KV cache.
#pragma once

#include "csrc/attention/core/append_plan.h"
#include "csrc/attention/core/sequence.h"

namespace flash {

// A block copies the keys or the values of one token.
template <typename T>
FLASH_DEVICE void append_token(const Params& p) {
  const AppendedToken token = appended_token(p, blockIdx.x);
  const int batch = token.batch, row = token.row;
  const Span to = append_span(p, batch);
  if (row >= to.length) return;
  const auto copy = [&](const View& cache, const View& from, uint32_t chunks) {
#pragma unroll 1
    for (uint32_t index = threadIdx.x; index < p.kv_heads * chunks; index += kAppendThreads) {
      const int head = index / chunks, chunk = index % chunks;
      reinterpret_cast<uint4*>(to.at<T>(cache, row, head))[chunk] =
          reinterpret_cast<const uint4*>(from.at<T>(batch, row, head))[chunk];
    }
  };
  token.values ? copy(p.v, p.new_v, p.value_dim / 8) : copy(p.k, p.new_k, p.head_dim / 8);
}

}  // namespace flash
