// Where one sequence of a batch lies in q, k and v.
#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

// Rows [start, start + length) of one batch entry of a tensor.
struct Span {
  int batch;
  int start;
  int length;

  template <typename T>
  FLASH_HOST_DEVICE T* at(const View& view, int row, int head) const {
    return view.at<T>(batch, start + row, head);
  }
};

// Lengths and indices live on the device, where nothing can check them before the launch. They are
// clamped here, so that a wrong one never leads outside a tensor.
FLASH_HOST_DEVICE Span span_of(const int32_t* cu_seqlens, int rows, int batch) {
  if (cu_seqlens == nullptr) return {batch, 0, rows};
  const int start = clamp(cu_seqlens[batch], 0, rows);
  return {batch, start, clamp(cu_seqlens[batch + 1], start, rows) - start};
}

FLASH_HOST_DEVICE Span query_span(const Params& p, int batch) {
  return span_of(p.cu_seqlens_q, p.q_rows, batch);
}

// The cache rows that receive the new keys and values: as many as fit.
FLASH_HOST_DEVICE Span append_span(const Params& p, int batch) {
  const int entry = p.cache_batch_idx ? p.cache_batch_idx[batch] : batch;
  if (entry < 0 || entry >= p.cache_batch) return {0, 0, 0};
  const int start = p.cache_seqlens ? clamp(p.cache_seqlens[batch], 0, p.k_rows) : p.k_rows;
  return {entry, start, lesser(p.new_rows, p.k_rows - start)};
}

// The keys that the sequence attends to, appended ones included.
FLASH_HOST_DEVICE Span key_span(const Params& p, int batch) {
  if (p.cu_seqlens_k) return span_of(p.cu_seqlens_k, p.k_rows, batch);
  const Span appended = append_span(p, batch);
  const int end = appended.start + appended.length;
  const int start = p.cache_leftpad ? clamp(p.cache_leftpad[batch], 0, end) : 0;
  return {appended.batch, start, end - start};
}

// The queries that a forward kernel for many queries attends. Other kinds of Params overload this,
// and key_span().
FLASH_HOST_DEVICE Span prefill_span(const Params& p, int batch) { return query_span(p, batch); }

}  // namespace flash
