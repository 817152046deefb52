// Writes new keys and values to the end of each sequence in a paged cache, rounding them if it
// holds 8-bit floats.
#pragma once

#include <cuda_fp8.h>

#include "csrc/attention/core/append_plan.h"
#include "csrc/paged/core/float8.cuh"
#include "csrc/paged/core/params.h"

namespace flash {

// Stores eight elements.
template <typename T, typename Kv>
FLASH_DEVICE void store_in_cache(Kv* to, const T* from, float descale) {
  const uint4 chunk = *reinterpret_cast<const uint4*>(from);
  if constexpr (sizeof(Kv) == sizeof(T)) {
    *reinterpret_cast<uint4*>(to) = chunk;
  } else {
    const auto narrow = [descale](uint32_t pair) -> uint32_t {
      const float2 x = ptx::unpack<T>(pair);
      return __nv_cvt_float2_to_fp8x2({x.x / descale, x.y / descale}, __NV_SATFINITE,
                                      Kv::kExponentBits == 4 ? __NV_E4M3 : __NV_E5M2);
    };
    *reinterpret_cast<uint2*>(to) = {narrow(chunk.x) | narrow(chunk.y) << 16,
                                     narrow(chunk.z) | narrow(chunk.w) << 16};
  }
}

// A block writes the keys or the values of one token.
template <typename T, typename Kv>
FLASH_DEVICE void append_to_page(const PagedParams& p) {
  const AppendedToken token = appended_token(p, blockIdx.x);
  const int batch = token.batch, row = token.row;
  const Span span = append_span(p, batch);
  if (row >= span.length) return;
  const auto write = [&](const View& cache, const View& from, const View& factors,
                         uint32_t chunks) {
    const CacheRow<Kv> first = p.cache_row<Kv>(cache, span, row, 0);
    if (!first.exists) return;
#pragma unroll 1
    for (uint32_t index = threadIdx.x; index < p.kv_heads * chunks; index += kAppendThreads) {
      const int head = index / chunks, column = index % chunks * 8;
      store_in_cache(first.data + head * cache.head_stride + column,
                     from.at<const T>(batch, row, head) + column, factors.value_or(batch, head, 1));
    }
  };
  token.values ? write(p.v, p.new_v, p.v_descale, p.value_dim / 8)
               : write(p.k, p.new_k, p.k_descale, p.head_dim / 8);
}

}  // namespace flash
