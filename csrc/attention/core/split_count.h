// How many blocks should share the keys of one query tile.
#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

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
