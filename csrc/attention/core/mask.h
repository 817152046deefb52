// Which keys a query sees. Causal masking, sliding windows and sequence ends are all this one band.
#pragma once

#include "csrc/common/arithmetic.h"

namespace flash {

// [begin, end). Empty if end <= begin.
struct Range {
  int begin;
  int end;
};

struct Mask {
  int queries, keys;  // Sequence lengths.
  int left, right;    // How far a query sees to each side of its diagonal.

  // The key on the query's diagonal. The last query is aligned with the last key.
  FLASH_HOST_DEVICE int diagonal(int query) const { return query + (keys - queries); }

  // The keys that at least one query from `first` to `last` sees.
  FLASH_HOST_DEVICE Range keys_seen(int first, int last) const {
    return {greater(diagonal(first) - left, 0), lesser(diagonal(last) + right + 1, keys)};
  }

  // The keys that every query from `first` to `last` sees.
  FLASH_HOST_DEVICE Range keys_seen_by_all(int first, int last) const {
    return keys_seen(last, first);
  }

  // The same band with the roles of queries and keys exchanged.
  FLASH_HOST_DEVICE Mask transposed() const { return {keys, queries, right, left}; }

  // The queries that see at least one key from `first` to `last`.
  FLASH_HOST_DEVICE Range queries_seeing(int first, int last) const {
    return transposed().keys_seen(first, last);
  }
};

}  // namespace flash
