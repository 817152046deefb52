// A validated problem over a paged cache, and where its sequences lie.
#pragma once

#include "csrc/attention/core/sequence.h"

namespace flash {

// A row of a cache, which is missing if its page index is out of range.
template <typename T>
struct CacheRow {
  T* data;
  bool exists;

  FLASH_HOST_DEVICE CacheRow operator+(int columns) const { return {data + columns, exists}; }
};

// The batch index of `k` and `v` is the page, and `k_rows` is what one row of the table can hold.
struct PagedParams : Params {
  const int32_t* block_table;
  int64_t table_stride;
  int pages;
  int page_shift;             // The base-2 logarithm of the rows in a page.
  View k_descale, v_descale;  // float. Optional.
  int most_decode_queries;    // Sequences with more go to the prefill kernels.

  FLASH_HOST_DEVICE int page_rows() const { return 1 << page_shift; }
  FLASH_HOST_DEVICE const int32_t* pages_of(int batch) const {
    return block_table + batch * table_stride;
  }

  // Row `row` of a sequence, which lies in `page`.
  template <typename T>
  FLASH_HOST_DEVICE CacheRow<T> cache_row(const View& cache, int page, int row, int head) const {
    return {cache.at<T>(page, row & (page_rows() - 1), head),
            static_cast<uint32_t>(page) < static_cast<uint32_t>(pages)};
  }
};

// What a stored element of a head is multiplied by.
FLASH_HOST_DEVICE float descale(const View& factors, int kv_head) {
  return factors.data ? *factors.at<const float>(0, 0, kv_head) : 1;
}

FLASH_HOST_DEVICE Span key_span(const PagedParams& p, int batch) {
  if (p.cu_seqlens_k == nullptr) return key_span(static_cast<const Params&>(p), batch);
  const int64_t length = int64_t{p.cu_seqlens_k[batch + 1]} - p.cu_seqlens_k[batch];
  return {batch, 0, static_cast<int>(clamp<int64_t>(length, 0, p.k_rows))};
}

// A sequence is empty in one of these two.
FLASH_HOST_DEVICE Span decode_span(const PagedParams& p, int batch) {
  const Span queries = query_span(p, batch);
  return queries.length <= p.most_decode_queries ? queries : Span{batch, 0, 0};
}

FLASH_HOST_DEVICE Span prefill_span(const PagedParams& p, int batch) {
  const Span queries = query_span(p, batch);
  return queries.length > p.most_decode_queries ? queries : Span{batch, 0, 0};
}

}  // namespace flash
