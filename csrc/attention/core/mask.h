// Which keys a query sees. Causal masking, sliding windows and sequence ends are all one band,
// which chunks cut further.
#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

// [begin, end). Empty if end <= begin.
struct Range {
  int begin;
  int end;

  FLASH_HOST_DEVICE int length() const { return greater(end - begin, 0); }
};

struct Mask {
  int queries, keys;    // Sequence lengths.
  int left, right;      // How far a query sees to each side of its diagonal.
  Divisor chunk{};      // If set, a query sees only the chunk of keys that holds its diagonal.
  int first_chunk = 0;  // The key at which the first chunk starts.

  // The key on the query's diagonal. The last query is aligned with the last key.
  FLASH_HOST_DEVICE int diagonal(int query) const { return query + (keys - queries); }

  // The keys that at least one query from `first` to `last` sees.
  FLASH_HOST_DEVICE Range keys_seen(int first, int last) const {
    const Range band{greater(diagonal(first) - left, 0), lesser(diagonal(last) + right + 1, keys)};
    if (chunk.value == 0) return band;
    return {greater(band.begin, chunk_start(first)),
            lesser(band.end, chunk_start(last) + chunk.value)};
  }

  // The keys that every query from `first` to `last` sees.
  FLASH_HOST_DEVICE Range keys_seen_by_all(int first, int last) const {
    return keys_seen(last, first);
  }

  FLASH_HOST_DEVICE Range keys_seen_by_any() const { return keys_seen(0, queries - 1); }

  // The same mask with the roles of queries and keys exchanged.
  FLASH_HOST_DEVICE Mask transposed() const {
    return {keys, queries, right, left, chunk, first_chunk + queries - keys};
  }

  // The queries that see at least one key from `first` to `last`.
  FLASH_HOST_DEVICE Range queries_seeing(int first, int last) const {
    return transposed().keys_seen(first, last);
  }

  // A diagonal before the first chunk gets the chunk that ends there.
  FLASH_HOST_DEVICE int chunk_start(int query) const {
    const int offset = diagonal(query) - first_chunk;
    return first_chunk + chunk.value * (offset < 0 ? -1 : chunk.quotient(offset));
  }
};

template <Features kFeatures = Features::kGeneral>
FLASH_HOST_DEVICE Mask mask_of(const Params& p, int queries, int keys) {
  return {queries, keys, p.window_left, p.window_right,
          kFeatures == Features::kPlain ? Divisor{} : p.chunk};
}

}  // namespace flash
