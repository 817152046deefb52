// Which weights dropout keeps. That depends only on a sequence's seed and on the head, the query
// and the key, so every kernel of both passes agrees on it, whatever its tiles.
#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

// The random numbers of one head of one sequence: 16 bits for each weight.
class DropoutNoise {
 public:
  struct Words {
    uint32_t at[4];
  };

  FLASH_HOST_DEVICE DropoutNoise(const Dropout& dropout, int batch, int head)
      : seed_{static_cast<uint32_t>(dropout.seeds[2 * batch]),
              static_cast<uint32_t>(dropout.seeds[2 * batch + 1])},
        head_(head),
        threshold_(dropout.threshold) {}

  // The numbers that a lane has of a block of 16 queries by 16 keys, laid out as a left operand of
  // mma.sync. They are seven rounds of Philox4x32.
  FLASH_HOST_DEVICE Words block(uint32_t query_block, uint32_t key_block, uint32_t lane) const {
    Words x{{lane, key_block, query_block, head_}};
    for (uint32_t round = 0; round < 7; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * x.at[0];
      const uint64_t second = uint64_t{0xCD9E8D57} * x.at[2];
      x = {{static_cast<uint32_t>(second >> 32) ^ x.at[1] ^ (seed_[0] + round * 0x9E3779B9),
            static_cast<uint32_t>(second),
            static_cast<uint32_t>(first >> 32) ^ x.at[3] ^ (seed_[1] + round * 0xBB67AE85),
            static_cast<uint32_t>(first)}};
    }
    return x;
  }

  // `half` is 0 or 1.
  FLASH_HOST_DEVICE bool keeps(uint32_t word, int half) const {
    return (half ? word >> 16 : word & 0xffff) >= threshold_;
  }

 private:
  uint32_t seed_[2];
  uint32_t head_;
  uint32_t threshold_;
};

// For the paths that take one weight at a time.
FLASH_HOST_DEVICE bool keeps_weight(const Dropout& dropout, int batch, int head, int query,
                                    int key) {
  if (!dropout.seeds) return true;
  const DropoutNoise noise(dropout, batch, head);
  const auto words = noise.block(query / 16, key / 16, query % 8 * 4 + key % 8 / 2);
  return noise.keeps(words.at[query % 16 / 8 + key % 16 / 8 * 2], key % 2);
}

// Tiles of queries start on multiples of 16 anyway. Under dropout, tiles of keys must too.
FLASH_HOST_DEVICE int align_for_dropout(const Params& p, int key) {
  return p.dropout.seeds ? round_down(key, 16) : key;
}

}  // namespace flash
