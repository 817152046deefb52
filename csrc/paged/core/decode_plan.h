// Deals the keys of a decode batch to blocks in about equal shares. The lengths live on the device,
// so the host launches as many blocks as they could ask for, and each block finds its own share.
#pragma once

#include "csrc/attention/core/partials.h"

namespace flash {

// One share of the keys of one tile, whose rows are queries times the heads of a group. A block
// does it for one KV head.
struct alignas(16) Share {
  int batch;  // Negative if there is no such share.
  int tile;
  int16_t split, splits;
  int first_part;  // Where the results of a tile with several splits wait for their merge.
};

// A block reads the lengths of one section of the batch. Each section is cut to fill the card, and
// has room for the most shares, parts and merges that this can give.
struct DecodePlan {
  static constexpr int kSection = 128;  // In sequences.

  struct Counts {
    int shares, parts, merges;

    FLASH_HOST_DEVICE Counts plus(int tiles, int splits) const {
      const int merged = splits > 1 ? tiles : 0;
      return {shares + tiles * splits, parts + merged * splits, merges + merged};
    }
  };

  int sections;
  int target;  // How many shares fill the card.
  Counts room;
};

// What the decode kernel leaves for the merge.
struct DecodeResults {
  Share* merges;
  float* outs;  // As in Partials.
  Mass* masses;
};

}  // namespace flash
