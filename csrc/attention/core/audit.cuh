// An audit looks for the faults of fault.h. It tells the host of one, and spoils the results of its
// sequence by making them NaN.
#pragma once

#include "csrc/attention/core/fault.h"
#include "csrc/common/overlap.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

inline constexpr uint16_t kHalfNan = 0x7fff;  // In both float16 and bfloat16.

FLASH_DEVICE float quiet_nan() { return __int_as_float(0x7fffffff); }

// A whole warp calls this, and checks one of `parts` parts of the sequence.
template <typename Problem>
FLASH_DEVICE bool reports_fault(const Problem& p, int batch, int part, int parts) {
  const Fault fault = find_fault(p, batch, {part, parts, lane_index(), 32});
  if (fault) {
    *reinterpret_cast<int4*>(p.reported) = {static_cast<int>(fault.culprit), fault.sequence,
                                            fault.value, fault.most};
  }
  return __any_sync(ptx::kWholeWarp, static_cast<bool>(fault));
}

// A whole warp calls each of these.
template <typename T>
FLASH_DEVICE void fill_row(T* row, int columns, T value) {
#pragma unroll 1
  for (int column = lane_index(); column < columns; column += 32) row[column] = value;
}

template <typename T>
FLASH_DEVICE void fill_rows(const View& tensor, Span rows, int heads, int columns, T value) {
#pragma unroll 1
  for (int row = 0; tensor.data && row < rows.length; ++row) {
#pragma unroll 1
    for (int head = 0; head < heads; ++head)
      fill_row(rows.at<T>(tensor, row, head), columns, value);
  }
}

FLASH_DEVICE void spoil(const Params& p, int batch) {
  const Span queries = query_sequences(p).room(batch);
  fill_rows(p.out, queries, p.heads, p.value_dim, kHalfNan);
  fill_rows(p.lse, queries, p.heads, 1, quiet_nan());
}

FLASH_DEVICE void spoil(const BackwardParams& p, int batch) {
  const Span keys = key_sequences(p).room(batch);
  fill_rows(p.dq, query_sequences(p).room(batch), p.heads, p.head_dim, kHalfNan);
  fill_rows(p.dk, keys, p.kv_heads, p.head_dim, kHalfNan);
  fill_rows(p.dv, keys, p.kv_heads, p.value_dim, kHalfNan);
  fill_rows(p.dsinks, {batch, 0, 1}, p.heads, 1, quiet_nan());
  fill_rows(p.dslopes, {batch, 0, 1}, p.heads, 1, quiet_nan());
}

// The kernel after a pass. Each sequence has `parts` warps.
template <typename Problem>
FLASH_DEVICE void audit_pass(const Problem& p, int parts) {
  constexpr int kWarps = kAuditThreads / 32;
  wait_for_previous_kernel();
  // Blocks find their tiles by searching the offsets, so disorder can misplace any sequence.
  const bool disordered =
      __syncthreads_or(query_sequences(p).overlap(threadIdx.x, kAuditThreads) ||
                       (writes_keys(p) && key_sequences(p).overlap(threadIdx.x, kAuditThreads)));
#pragma unroll 1
  for (int item = blockIdx.x * kWarps + warp_index(); item < p.batch * parts;
       item += gridDim.x * kWarps) {
    if (reports_fault(p, item / parts, item % parts, parts) || disordered) spoil(p, item / parts);
  }
}

}  // namespace flash
