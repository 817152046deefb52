// The faults of csrc/attention/core/fault.h, for a paged cache.
#pragma once

#include "csrc/attention/core/fault.h"
#include "csrc/attention/core/schedule.h"
#include "csrc/paged/core/params.h"

namespace flash {

// Looks at the auditor's share of the pages that are read or appended to.
FLASH_HOST_DEVICE Fault page_fault(const PagedParams& p, int batch, Auditor auditor) {
  const Span keys = key_span(p, batch);
  const int queries = query_span(p, batch).length, end = keys.start + keys.length;
  const int first_seen =
      queries > 0 ? keys.start + mask_of(p, queries, keys.length).keys_seen_by_any().begin : end;
  const int first = greater(lesser(first_seen, end - p.new_rows), 0);
  if (first >= end) return {};
  const Range own = split_keys({p.page_rows.quotient(first), p.page_rows.quotient(end - 1) + 1}, 1,
                               auditor.part, auditor.parts);
  // With no early exit, the loads are on their way together.
  int64_t largest = -1;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (int number = own.begin + auditor.lane; number < own.end; number += auditor.lanes) {
    largest = greater<int64_t>(largest, static_cast<uint32_t>(p.page(keys.batch, number)));
  }
  if (largest < p.pages) return {};
  return {Culprit::kBlockTable, batch, static_cast<int>(largest), p.pages - 1};
}

FLASH_HOST_DEVICE Fault packed_length_fault(const PagedParams& p, int batch) {
  const int length = clamp<int64_t>(packed_length(p, batch), -0x7fffffff - 1, 0x7fffffff);
  const Culprit culprit = p.seqused_k ? Culprit::kSequsedK : Culprit::kStepOfCuSeqlensK;
  if (const Fault fault = unless_within(culprit, batch, length, p.k_rows)) return fault;
  return unless_within(Culprit::kMaxSeqlenK, batch, length, p.max_keys);
}

FLASH_HOST_DEVICE Fault key_fault(const PagedParams& p, int batch, Auditor auditor) {
  const Fault fault = p.block_table && p.cu_seqlens_k
                          ? packed_length_fault(p, batch)
                          : key_fault(static_cast<const Params&>(p), batch, auditor);
  return fault || !p.block_table ? fault : page_fault(p, batch, auditor);
}

}  // namespace flash
