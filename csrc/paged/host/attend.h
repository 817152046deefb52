// Paged attention on the CPU. Kv is T, __nv_fp8_e4m3 or __nv_fp8_e5m2.
#pragma once

#include <cuda_fp8.h>

#include "csrc/attention/host/attend.h"
#include "csrc/paged/core/params.h"

namespace flash {

template <typename T, typename Kv>
void host_paged_append(const PagedParams& p, int batch, int head) {
  const Span span = append_span(p, batch);
  const auto write = [&](const View& cache, const View& from, const View& factors, int columns) {
    const float descale = factors.value_or(batch, head, 1);
    for (int row = 0; from.data && row < span.length; ++row) {
      const CacheRow<Kv> to = p.cache_row<Kv>(cache, span, row, head);
      for (int i = 0; to.exists && i < columns; ++i) {
        const float x = from.at<T>(batch, row, head)[i];
        to.data[i] = Kv(sizeof(Kv) == 1 ? x / descale : x);
      }
    }
  };
  write(p.k, p.new_k, p.k_descale, p.head_dim);
  write(p.v, p.new_v, p.v_descale, p.value_dim);
}

template <typename T, typename Kv, int kHeadDim>
void host_paged_attention(const PagedParams& p) {
  using Group = HostGroup<T, kHeadDim>;
  host_clear_gaps(query_sequences(p), p.out, p.heads, p.value_dim, p.lse);
  for (int head = 0; head < p.kv_heads; ++head) {
    // Sequences may share pages, so all append before any attends.
    for (int batch = 0; batch < p.batch; ++batch) host_paged_append<T, Kv>(p, batch, head);
    for (int batch = 0; batch < p.batch; ++batch) {
      const Span keys = key_span(p, batch);
      Group group(p, batch, head, keys);
      const auto read = [&](const View& cache, int row, int columns) {
        const CacheRow<Kv> from = p.cache_row<Kv>(cache, keys, row, head);
        return Group::load(from.data, from.exists ? columns : 0);
      };
      for (int row = 0; row < keys.length; ++row) {
        group.add_key(read(p.k, row, p.head_dim), read(p.v, row, p.value_dim));
      }
      group.forward();
    }
  }
}

}  // namespace flash
