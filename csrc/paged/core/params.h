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
// Without a table, each batch entry of `k` and `v` is one page.
struct PagedParams : Params {
  const int32_t* block_table;
  int64_t table_stride;
  int pages;
  Divisor page_rows;
  int most_decode_queries;  // Sequences with more go to the prefill kernels.

  // Row `row` of `keys`. It is missing unless it is `used`.
  template <typename T>
  FLASH_HOST_DEVICE CacheRow<T> cache_row(const View& cache, Span keys, int row, int head,
                                          bool used = true) const {
    row += keys.start;
    const int number = page_rows.quotient(row);
    int index = used ? keys.batch : -1;
    if (used && block_table) index = page(keys.batch, number);
    return {cache.at<T>(index, row - number * page_rows.value, head),
            static_cast<uint32_t>(index) < static_cast<uint32_t>(pages)};
  }

  FLASH_HOST_DEVICE int page(int table_row, int number) const {
    const int32_t* entry = block_table + table_row * table_stride + number;
#ifdef __CUDA_ARCH__
    return __ldg(entry);
#else
    return *entry;
#endif
  }
};

FLASH_HOST_DEVICE int64_t packed_length(const PagedParams& p, int batch) {
  return p.seqused_k ? p.seqused_k[batch]
                     : int64_t{p.cu_seqlens_k[batch + 1]} - p.cu_seqlens_k[batch];
}

FLASH_HOST_DEVICE Span key_span(const PagedParams& p, int batch) {
  if (p.cu_seqlens_k && p.block_table) {
    return {batch, 0, static_cast<int>(clamp<int64_t>(packed_length(p, batch), 0, p.k_rows))};
  }
  const Span keys = key_span(static_cast<const Params&>(p), batch);
  const bool is_new = p.new_rows > 0 && keys.start + keys.length == p.new_rows;
  return is_new && p.block_table && p.page(keys.batch, 0) == kPadding ? Span{0, 0, 0} : keys;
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
