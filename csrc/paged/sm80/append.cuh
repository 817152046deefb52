// Writes new keys and values to the end of each sequence in a paged cache, rounding them if it
// holds 8-bit floats.
#pragma once

#include <cuda_fp8.h>

#include "csrc/attention/sm80/geometry.h"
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

// A block writes one token of one sequence.
template <typename T, typename Kv>
FLASH_DEVICE void append_to_page(const PagedParams& p) {
  const int batch = blockIdx.x / p.new_rows;
  const int new_row = blockIdx.x % p.new_rows;
  const Span span = append_span(p, batch);
  if (new_row >= span.length) return;
  const int row = span.start + new_row;
  const int page = p.pages_of(batch)[row >> p.page_shift];
  const uint32_t chunks = p.head_dim / 8;
#pragma unroll 1
  for (uint32_t index = threadIdx.x; index < p.kv_heads * chunks; index += kAppendThreads) {
    const int head = index / chunks;
    const int column = index % chunks * 8;
    const auto write = [&](const View& cache, const View& from, const View& factors) {
      const CacheRow<Kv> to = p.cache_row<Kv>(cache, page, row, head) + column;
      if (!to.exists) return;
      store_in_cache(to.data, from.at<const T>(batch, new_row, head) + column,
                     descale(factors, head));
    };
    write(p.k, p.new_k, p.k_descale);
    write(p.v, p.new_v, p.v_descale);
  }
}

}  // namespace flash
