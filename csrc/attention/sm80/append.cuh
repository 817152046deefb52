// Copies new keys and values to the end of each sequence in a KV cache.
#pragma once

#include "csrc/attention/core/sequence.h"
#include "csrc/attention/sm80/geometry.h"

namespace flash {

// A block copies one token of one sequence.
template <typename T>
FLASH_DEVICE void append_token(const Params& p) {
  const int batch = blockIdx.x / p.new_rows;
  const int row = blockIdx.x % p.new_rows;
  const Span to = append_span(p, batch);
  if (row >= to.length) return;
  const uint32_t chunks = p.head_dim / 8;
#pragma unroll 1
  for (uint32_t index = threadIdx.x; index < p.kv_heads * chunks; index += kAppendThreads) {
    const int head = index / chunks;
    const int chunk = index % chunks;
    const uint4 key = reinterpret_cast<const uint4*>(p.new_k.at<T>(batch, row, head))[chunk];
    const uint4 value = reinterpret_cast<const uint4*>(p.new_v.at<T>(batch, row, head))[chunk];
    reinterpret_cast<uint4*>(to.at<T>(p.k, row, head))[chunk] = key;
    reinterpret_cast<uint4*>(to.at<T>(p.v, row, head))[chunk] = value;
  }
}

}  // namespace flash
