// Paged attention on the CPU. Kv is T, __nv_fp8_e4m3 or __nv_fp8_e5m2.
#pragma once

#include <cuda_fp8.h>

#include "csrc/attention/host/attend.h"
#include "csrc/paged/core/params.h"

namespace flash {

template <typename Kv>
CacheRow<Kv> host_cache_row(const PagedParams& p, const View& cache, int batch, int row, int head) {
  return p.cache_row<Kv>(cache, p.pages_of(batch)[row >> p.page_shift], row, head);
}

template <typename T, typename Kv>
void host_paged_append(const PagedParams& p, int batch, int head) {
  const Span span = append_span(p, batch);
  const auto write = [&](const View& cache, const View& from, const View& factors, int row) {
    const CacheRow<Kv> to = host_cache_row<Kv>(p, cache, batch, span.start + row, head);
    for (int i = 0; to.exists && i < p.head_dim; ++i) {
      to.data[i] = Kv(static_cast<float>(from.at<T>(batch, row, head)[i]) / descale(factors, head));
    }
  };
  for (int row = 0; row < span.length; ++row) {
    write(p.k, p.new_k, p.k_descale, row);
    write(p.v, p.new_v, p.v_descale, row);
  }
}

template <typename T, typename Kv, int kHeadDim>
void host_paged_attention(const PagedParams& p) {
  using Group = HostGroup<T, kHeadDim>;
  for (int head = 0; head < p.kv_heads; ++head) {
    // Sequences may share pages, so all append before any attends.
    for (int batch = 0; batch < p.batch; ++batch) host_paged_append<T, Kv>(p, batch, head);
    for (int batch = 0; batch < p.batch; ++batch) {
      const Span keys = key_span(p, batch);
      Group group(p, batch, head, keys);
      const auto read = [&](const View& cache, const View& factors, int row) {
        const CacheRow<Kv> from = host_cache_row<Kv>(p, cache, batch, row, head);
        return from.exists ? group.load(from.data, descale(factors, head)) : typename Group::Row{};
      };
      for (int row = 0; row < keys.length; ++row) {
        group.add_key(read(p.k, p.k_descale, row), read(p.v, p.v_descale, row));
      }
      group.forward();
    }
  }
}

}  // namespace flash
