// How many blocks should share the keys of one query tile.
#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

// For a batch-invariant call: a count that follows from the keys that one sequence sees.
FLASH_HOST_DEVICE int invariant_splits(int keys) { return clamp(keys / 1024, 1, 32); }

FLASH_HOST_DEVICE bool has_invariant_splits(const Params& p) {
  return p.batch_invariant && p.splits == 0;
}

// No sequence with up to `queries` sees more keys than this.
inline int most_keys_seen(const Params& p, int queries) {
  return lesser(p.max_keys, p.window_left + queries);
}

// Minimises waves times the work of a block. `blocks` is the size of the grid without splitting,
// `slots` is how many blocks the card runs at once, and `keys` is how many keys a block sees.
inline int choose_splits(int64_t blocks, int slots, int keys) {
  // The fixed costs of a block and of the merge, as the number of keys that take as long.
  constexpr int kBlockCost = 128;
  constexpr int kMergeCost = 256;
  constexpr int kMostWaves = 4;
  int best = 1;
  int64_t least = ceil_div(blocks, slots) * (keys + kBlockCost);
  const int most = lesser(keys / kBlockCost, kMaxSplits);
  for (int splits = 2; splits <= most && blocks * splits <= kMostWaves * slots; ++splits) {
    const int64_t cost =
        ceil_div(blocks * splits, slots) * (ceil_div(keys, splits) + kBlockCost) + kMergeCost;
    if (cost < least) {
      best = splits;
      least = cost;
    }
  }
  return best;
}

}  // namespace flash
