#include "csrc/attention/core/split_count.h"

#include "tests/csrc/expect.h"

int main() {
  using flash::choose_splits;
  constexpr int kSlots = 264;

  // One long sequence fills most of the card, in one wave.
  const int blocks = 8 * choose_splits(8, kSlots, 32768);
  EXPECT(blocks > kSlots * 3 / 4 && blocks <= kSlots, blocks);

  // Short keys, and grids that already fill the card, are not worth a merge.
  EXPECT(choose_splits(8, kSlots, 200) == 1);
  EXPECT(choose_splits(kSlots, kSlots, 32768) == 1);
  EXPECT(choose_splits(int64_t{1} << 32, kSlots, flash::kMaxLength) == 1);

  for (int grid : {1, 7, 263, 265, 5000}) {
    for (int keys : {0, 1, 129, 4096, flash::kMaxLength}) {
      const int splits = choose_splits(grid, kSlots, keys);
      EXPECT(splits >= 1 && splits <= flash::kMaxSplits, grid, keys, splits);
    }
  }
  return expect::exit_status();
}
