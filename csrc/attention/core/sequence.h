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

// The sequences of q or of k, without a cache. Lengths and indices live on the device, where
// nothing can check them before the launch. They are clamped here, so that a wrong one never leads
// outside a tensor, and fault.h finds it.
struct Sequences {
  const int32_t* bounds;  // Null, unless they are packed end to end.
  const int32_t* used;    // Optional.
  int count;
  int rows;  // The extent of the tensor's row dimension.

  FLASH_HOST_DEVICE Span span(int batch) const {
    const int start = bounds ? clamp(bounds[batch], 0, rows) : 0;
    const int room = bounds ? clamp(bounds[batch + 1], start, rows) - start : rows;
    return {batch, start, used ? clamp(used[batch], 0, room) : room};
  }

  // The rows between a sequence's two offsets, whichever is the larger.
  FLASH_HOST_DEVICE Span room(int batch) const {
    if (!bounds) return {batch, 0, rows};
    const int a = clamp(bounds[batch], 0, rows), b = clamp(bounds[batch + 1], 0, rows);
    return {batch, lesser(a, b), greater(a, b) - lesser(a, b)};
  }

  // Whether an offset decreases, among every `step`-th from `first` on.
  FLASH_HOST_DEVICE bool overlap(int first, int step) const {
    bool any = false;
    for (int i = first; bounds && i < count; i += step) any |= bounds[i + 1] < bounds[i];
    return any;
  }

  // Whether a row can lie outside every sequence.
  FLASH_HOST_DEVICE bool may_leave_gaps() const { return bounds || used; }

  // The extent of the tensor's batch dimension.
  FLASH_HOST_DEVICE int entries() const { return bounds ? 1 : count; }

  // Whether a row of the tensor lies in a sequence.
  FLASH_HOST_DEVICE bool holds(int entry, int row) const {
    if (bounds && (row < bounds[0] || row >= bounds[count])) return false;
    if (!used) return true;
    for (int end = bounds ? count : entry; end - entry > 1;) {
      const int middle = (entry + end) / 2;
      (bounds[middle] <= row ? entry : end) = middle;
    }
    const Span nearest = span(entry);
    return row - nearest.start < nearest.length;
  }
};

FLASH_HOST_DEVICE Sequences query_sequences(const Params& p) {
  return {p.cu_seqlens_q, p.seqused_q, p.batch, p.q_rows};
}

FLASH_HOST_DEVICE Sequences key_sequences(const Params& p) {
  return {p.cu_seqlens_k, p.seqused_k, p.batch, p.k_rows};
}

FLASH_HOST_DEVICE Span query_span(const Params& p, int batch) {
  return query_sequences(p).span(batch);
}

// The cache rows that receive the new keys and values: none, unless all fit.
FLASH_HOST_DEVICE Span append_span(const Params& p, int batch) {
  const int entry = p.cache_batch_idx ? p.cache_batch_idx[batch] : batch;
  if (entry < 0 || entry >= p.cache_batch) return {0, 0, 0};
  const int start = p.seqused_k ? p.seqused_k[batch] : p.k_rows;
  if (start < 0 || start > p.k_rows - p.new_rows) return {0, 0, 0};
  return {entry, start, p.new_rows};
}

// The keys that the sequence attends to, appended ones included.
FLASH_HOST_DEVICE Span key_span(const Params& p, int batch) {
  if (p.cu_seqlens_k) return key_sequences(p).span(batch);
  const Span appended = append_span(p, batch);
  const int end = appended.start + appended.length;
  const int start = p.cache_leftpad ? clamp(p.cache_leftpad[batch], 0, end) : 0;
  return {appended.batch, start, end - start};
}

// The queries that a forward kernel for many queries attends. Other kinds of Params overload this,
// and key_span().
FLASH_HOST_DEVICE Span prefill_span(const Params& p, int batch) { return query_span(p, batch); }

}  // namespace flash
