// A fault is a length, an offset or an index of one sequence that is out of range. These live on
// the device, so on a GPU only a kernel can find one. Entries that no query reads are no fault.
#pragma once

#include "csrc/attention/core/sequence.h"

namespace flash {

enum class Culprit : int {
  kNone,
  kCuSeqlensQ,
  kSequsedQ,
  kMaxSeqlenQ,
  kCuSeqlensK,
  kSequsedK,
  kMaxSeqlenK,
  kCacheSeqlens,
  kCacheBatchIdx,
  kCacheLeftpad,
  kBlockTable,
  kStepOfCuSeqlensK,  // With pages, only the steps count.
};

// A kernel writes one to the host's memory, in one store.
struct alignas(16) Fault {
  Culprit culprit;
  int sequence;
  int value;
  int most;  // The largest valid value.

  FLASH_HOST_DEVICE explicit operator bool() const { return culprit != Culprit::kNone; }
};

// One of the threads that check a sequence together. They are `parts` groups of `lanes`.
struct Auditor {
  int part = 0, parts = 1;
  int lane = 0, lanes = 1;
};

inline constexpr int kAuditThreads = 256;

inline bool may_have_faults(const Params& p) {
  return p.cu_seqlens_q || p.seqused_q || p.seqused_k || p.cache_batch_idx || p.cache_leftpad;
}

FLASH_HOST_DEVICE Fault unless_within(Culprit culprit, int batch, int value, int most) {
  return {value < 0 || value > most ? culprit : Culprit::kNone, batch, value, most};
}

// The names of the arguments that describe the queries, or the keys.
struct Culprits {
  Culprit bounds, used, longest;
};

FLASH_HOST_DEVICE Fault sequence_fault(const Sequences& all, int batch, int longest,
                                       Culprits names) {
  const int start = all.bounds ? all.bounds[batch] : 0;
  const int end = all.bounds ? all.bounds[batch + 1] : all.rows;
  if (start < 0 || start > all.rows) return {names.bounds, batch, start, all.rows};
  if (end < start || end > all.rows) return {names.bounds, batch, end, all.rows};
  const int length = all.used ? all.used[batch] : end - start;
  if (const Fault fault = unless_within(names.used, batch, length, end - start)) return fault;
  return unless_within(names.longest, batch, length, longest);
}

FLASH_HOST_DEVICE Fault key_fault(const Params& p, int batch, Auditor) {
  if (p.cu_seqlens_k) {
    return sequence_fault(key_sequences(p), batch, p.max_keys,
                          {Culprit::kCuSeqlensK, Culprit::kSequsedK, Culprit::kMaxSeqlenK});
  }
  const int length = p.seqused_k ? p.seqused_k[batch] : p.k_rows;
  const int entry = p.cache_batch_idx ? p.cache_batch_idx[batch] : batch;
  const int skipped = p.cache_leftpad ? p.cache_leftpad[batch] : 0;
  const bool is_padding = length == 0 && (p.new_rows == 0 || entry == kPadding);
  if (is_padding) return {};
  const Culprit lengths = p.has_cache_seqlens ? Culprit::kCacheSeqlens : Culprit::kSequsedK;
  Fault fault = unless_within(lengths, batch, length, p.k_rows - p.new_rows);
  if (!fault) fault = unless_within(Culprit::kCacheBatchIdx, batch, entry, p.cache_batch - 1);
  if (!fault) fault = unless_within(Culprit::kCacheLeftpad, batch, skipped, length + p.new_rows);
  return fault;
}

// Whether the pass touches the keys of a sequence that has no queries.
FLASH_HOST_DEVICE bool writes_keys(const Params& p) { return p.new_rows > 0; }
FLASH_HOST_DEVICE bool writes_keys(const BackwardParams&) { return true; }

// Other kinds of Params overload key_fault().
template <typename Problem>
FLASH_HOST_DEVICE Fault find_fault(const Problem& p, int batch, Auditor auditor = {}) {
  const Fault fault =
      sequence_fault(query_sequences(p), batch, p.max_queries,
                     {Culprit::kCuSeqlensQ, Culprit::kSequsedQ, Culprit::kMaxSeqlenQ});
  if (fault || (query_span(p, batch).length == 0 && !writes_keys(p))) return fault;
  return key_fault(p, batch, auditor);
}

}  // namespace flash
