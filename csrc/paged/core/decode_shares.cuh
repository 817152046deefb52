// How a block finds its share of a DecodePlan.
#pragma once

#include "csrc/attention/core/mask.h"
#include "csrc/attention/core/split_count.h"
#include "csrc/common/warp_matrix.cuh"
#include "csrc/paged/core/decode_plan.h"
#include "csrc/paged/core/params.h"

namespace flash {

template <int kRows>
class ShareFinder {
 public:
  FLASH_DEVICE explicit ShareFinder(const DecodePlan& plan)
      : target_(plan.target), room_(plan.room) {}

  // A whole warp calls this. Given `merges`, the calls for all numbers together fill it with the
  // first share of each tile that has several.
  FLASH_DEVICE Share find(const PagedParams& p, uint32_t number, Share* merges) const {
    const int section = number / room_.shares;
    const int wanted = number % room_.shares;
    const int each = lesser(ceil_div(p.batch - section * kSection, 32), kLaneSequences);
    const int first = section * kSection + lane_index() * each;
    Sequence sequences[kLaneSequences] = {};
    cut(p, first, each, sequences);

    Counts own{};
#pragma unroll
    for (const Sequence& sequence : sequences) own = own.plus(sequence.tiles, sequence.splits);
    Counts before{sum_before(own.shares), sum_before(own.parts), sum_before(own.merges)};
    Share share{-1};
    int merge = -1;
#pragma unroll
    for (int i = 0; i < kLaneSequences; ++i) {
      if (i == each) break;
      const int tiles = sequences[i].tiles, splits = sequences[i].splits;
      const int within = wanted - before.shares;
      if (within >= 0 && within < tiles * splits) {
        const int tile = within / splits;
        const Counts at = before.plus(tile, splits);
        share = {first + i, tile, static_cast<int16_t>(wanted - at.shares),
                 static_cast<int16_t>(splits), section * room_.parts + at.parts};
        if (splits > 1 && share.split == 0) merge = at.merges;
      }
      before = before.plus(tiles, splits);
    }
    if (merges) {
      merges += section * room_.merges;
      if (merge >= 0) merges[merge] = share;
      if (lane_index() == 31 && wanted >= before.merges && wanted < room_.merges) {
        merges[wanted] = {-1};
      }
    }
    return broadcast(share, __ballot_sync(ptx::kWholeWarp, share.batch >= 0));
  }

 private:
  using Counts = DecodePlan::Counts;

  static constexpr int kSection = DecodePlan::kSection;
  static constexpr int kLaneSequences = kSection / 32;
  static constexpr int kFewestKeys = 128;  // In a share, so that it is worth a block's fixed costs.

  struct Sequence {
    int tiles, keys, splits;
  };

  // A lane takes `each` sequences from `first` on. The card reads no key until this is done, and
  // its time goes in fetching instructions, so the long loop is not unrolled.
  FLASH_DEVICE void cut(const PagedParams& p, int first, int each,
                        Sequence (&sequences)[kLaneSequences]) const {
    uint64_t all_keys = 0;
#pragma unroll 1
    for (int i = each - 1; i >= 0; --i) {
      const int batch = lesser(first + i, p.batch - 1);
      const int queries = first + i < p.batch ? decode_span(p, batch).length : 0;
      const int keys = mask_of(p, queries, key_span(p, batch).length).keys_seen_by_any().length();
#pragma unroll
      for (int j = kLaneSequences - 1; j > 0; --j) sequences[j] = sequences[j - 1];
      sequences[0] = {ceil_div(queries * p.group, kRows), keys};
      all_keys += int64_t{sequences[0].tiles} * keys;
    }
    const int share_keys =
        clamp<uint64_t>(ceil_div(warp_sum(all_keys), target_), kFewestKeys, kUnlimited);
#pragma unroll
    for (int i = 0; i < kLaneSequences; ++i) {
      if (i == each) break;
      const int keys = sequences[i].keys;
      sequences[i].splits = p.splits > 0        ? p.splits
                            : p.batch_invariant ? invariant_splits(lesser(keys, p.max_keys))
                                                : clamp(keys / share_keys, 1, kMaxSplits);
    }
  }

  // From the lane whose bit is set, or from any if none is.
  static FLASH_DEVICE Share broadcast(Share share, uint32_t owner) {
    int words[sizeof(Share) / sizeof(int)];
    memcpy(words, &share, sizeof(share));
#pragma unroll
    for (int& word : words) word = __shfl_sync(ptx::kWholeWarp, word, __ffs(owner) - 1);
    memcpy(&share, words, sizeof(share));
    return share;
  }

  int target_;
  Counts room_;
};

}  // namespace flash
