// A temporary copy in 16 bits of the 8-bit keys and values that a prefill reads. With many queries,
// it costs less than widening each tile again for every block that reads it.
#pragma once

#include "csrc/paged/core/params.h"

namespace flash {

// A block copies this many rows of the keys or of the values.
inline constexpr int kGatherRows = 16;
inline constexpr int kGatherThreads = 256;

struct WideCache {
  View k, v;         // (batch, max_keys, kv_heads, columns). The descales are not applied.
  int32_t* lengths;  // Of each sequence's keys.
};

// Whether the copy saves time, and is at most a few times as large as the queries. The results
// differ in their rounding, so a batch-invariant call does without it.
inline bool is_worth_widening(const PagedParams& p) {
  constexpr int kLeastRows = 2048;  // Queries, times the heads of a group, for each sequence.
  const int64_t rows = int64_t{query_sequences(p).entries()} * p.q_rows * p.group;
  const int64_t keys = int64_t{p.batch} * p.max_keys;
  return !p.batch_invariant && keys > 0 && rows >= int64_t{p.batch} * kLeastRows &&
         keys <= 2 * rows && p.window_left + p.max_queries >= p.max_keys;
}

// The same problem, on the copy.
inline PagedParams reading(const WideCache& cache, PagedParams p) {
  p.k = cache.k;
  p.v = cache.v;
  p.seqused_k = cache.lengths;
  p.block_table = p.cu_seqlens_k = p.cache_batch_idx = p.cache_leftpad = nullptr;
  p.new_rows = 0;
  p.k_rows = p.max_keys;
  p.page_rows = Divisor::of(p.max_keys);
  p.pages = p.cache_batch = p.batch;
  return p;
}

}  // namespace flash
