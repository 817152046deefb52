// Fills a WideCache.
#pragma once

#include "csrc/paged/core/float8.cuh"
#include "csrc/paged/core/wide_cache.h"

namespace flash {

template <typename T, typename Fp8>
FLASH_DEVICE uint4 widen_chunk(uint2 narrow) {
  const auto pair = [](uint32_t word, uint32_t bytes) {
    return widen_odd_bytes<T, Fp8>(__byte_perm(word, 0, bytes));
  };
  return {pair(narrow.x, 0x1404), pair(narrow.x, 0x3424), pair(narrow.y, 0x1404),
          pair(narrow.y, 0x3424)};
}

// Sixteen threads share a row.
template <typename T, typename Fp8>
FLASH_DEVICE void gather_rows(const PagedParams& p, const WideCache& wide) {
  constexpr int kLanes = kGatherThreads / kGatherRows, kInFlight = 4;
  const uint32_t runs = ceil_div(p.max_keys, kGatherRows);
  const bool values = blockIdx.x % 2;
  const int batch = blockIdx.x / 2 / runs;
  const int row = blockIdx.x / 2 % runs * kGatherRows + threadIdx.x / kLanes;
  const Span keys = key_span(p, batch);
  const int length = prefill_span(p, batch).length > 0 ? lesser(keys.length, p.max_keys) : 0;
  if (row == 0) wide.lengths[batch] = length;
  if (row >= length) return;

  const View& cache = values ? p.v : p.k;
  const uint32_t chunks = (values ? p.value_dim : p.head_dim) / 8, count = p.kv_heads * chunks;
  const CacheRow<const Fp8> from = p.cache_row<const Fp8>(cache, keys, row, 0);
  uint4* to = reinterpret_cast<uint4*>((values ? wide.v : wide.k).at<T>(batch, row, 0));
#pragma unroll 1
  for (uint32_t first = threadIdx.x % kLanes; first < count; first += kInFlight * kLanes) {
    uint2 narrow[kInFlight] = {};
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const uint32_t index = first + i * kLanes;
      if (index >= count || !from.exists) continue;
      narrow[i] =
          __ldg(reinterpret_cast<const uint2*>(from.data + index / chunks * cache.head_stride) +
                index % chunks);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * kLanes < count) to[first + i * kLanes] = widen_chunk<T, Fp8>(narrow[i]);
    }
  }
}

}  // namespace flash
