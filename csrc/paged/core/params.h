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
    int page = used ? keys.batch : -1;
    if (used && block_table) page = read_only(block_table + keys.batch * table_stride + number);
    return {cache.at<T>(page, row - number * page_rows.value, head),
            static_cast<uint32_t>(page) < static_cast<uint32_t>(pages)};
  }

 private:
  static FLASH_HOST_DEVICE int read_only(const int32_t* entry) {
#ifdef __CUDA_ARCH__
    return __ldg(entry);
#else
    return *entry;
#endif
  }
};

FLASH_HOST_DEVICE Span key_span(const PagedParams& p, int batch) {
  if (!p.cu_seqlens_k || !p.block_table) return key_span(static_cast<const Params&>(p), batch);
  const int64_t length =
      p.seqused_k ? p.seqused_k[batch] : int64_t{p.cu_seqlens_k[batch + 1]} - p.cu_seqlens_k[batch];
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
