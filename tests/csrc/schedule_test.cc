// A schedule must hand out every tile once, whatever its order.
#include "csrc/attention/core/schedule.h"

#include <map>
#include <tuple>
#include <vector>

#include "tests/csrc/expect.h"

namespace flash {
namespace {

// `tiles` has the count of each sequence. Tiles past that are allowed, and kernels skip them.
void expect_each_tile_once(const TileSchedule& schedule, int heads, const std::vector<int>& tiles) {
  const int batch = tiles.size();
  std::map<std::tuple<int, int, int>, int> counts;
  for (uint32_t block = 0; block < schedule.blocks(); ++block) {
    const Work work = schedule[block];
    EXPECT(work.batch >= 0 && work.batch < batch, block, work.batch);
    EXPECT(work.head >= 0 && work.head < heads && work.tile >= 0, block, work.head, work.tile);
    ++counts[{work.batch, work.head, work.tile}];
  }
  for (int sequence = 0; sequence < batch; ++sequence) {
    for (int head = 0; head < heads; ++head) {
      for (int tile = 0; tile < tiles[sequence]; ++tile) {
        EXPECT(counts[{sequence, head, tile}] == 1, sequence, head, tile);
      }
    }
  }
}

void test_padded_batches() {
  for (int batch : {0, 1, 5}) {
    for (int tiles : {0, 1, 7, 90}) {
      for (int64_t head_bytes : {0, 1 << 20, 5 << 20, 1 << 30}) {
        for (bool uneven : {false, true}) {
          const TileSchedule schedule(batch, 3, tiles, head_bytes, uneven);
          EXPECT(schedule.blocks() == batch * 3 * tiles);
          expect_each_tile_once(schedule, 3, std::vector<int>(batch, tiles));
        }
      }
    }
  }
}

void test_even_tiles_of_a_head_run_together() {
  const TileSchedule schedule(2, 2, 3, 1, false);
  for (int block = 0; block < 3; ++block) {
    EXPECT(schedule[block].batch == 0 && schedule[block].head == 0, block);
  }
}

void test_long_tiles_start_first() {
  const TileSchedule schedule(2, 2, 3, 1, true);
  for (int block = 0; block < 12; ++block) EXPECT(schedule[block].tile == block / 4, block);
}

void test_wider_bands_part_the_tiles_of_a_head() {
  for (int heads : {3, 21, 50}) {
    TileSchedule schedule(1, heads, 90, 1 << 30, true);
    schedule.widen_bands(8);
    expect_each_tile_once(schedule, heads, {90});
    const Work second = schedule[lesser(heads, 8)];
    EXPECT(second.head == 0 && second.tile == 1, heads);
  }
}

void test_the_last_band_fills_the_card() {
  // Three heads fit the cache, which would leave one of these alone at the end.
  const TileSchedule schedule(1, 16, 128, 8 << 20, true);
  int last_long_tile = 0;
  for (int block = 0; block < schedule.blocks(); ++block) {
    if (schedule[block].tile == 0) last_long_tile = block;
  }
  EXPECT(schedule.blocks() - last_long_tile > 2 * 132, last_long_tile);
}

void test_short_sequences_do_not_pay_for_a_long_one() {
  constexpr int kTileRows = 64;
  std::vector<int32_t> bounds = {10};
  std::vector<int> tiles;
  for (int length : {5, 0, 64, 65, 6400, 0, 1, 128, 63, 0}) {
    bounds.push_back(bounds.back() + length);
    tiles.push_back(ceil_div(length, kTileRows));
  }
  const int batch = tiles.size();
  const TileSchedule schedule(batch, 2, 100, 1, true,
                              {bounds.data(), batch, bounds.back(), kTileRows});
  EXPECT(schedule.blocks() <= 2 * (bounds.back() / kTileRows + batch));
  expect_each_tile_once(schedule, 2, tiles);
}

void test_tiles_count_from_the_end() {
  const auto is = [](Range tile, int begin, int end) {
    return tile.begin == begin && tile.end == end;
  };
  const auto is_empty = [](Range tile) { return tile.end <= tile.begin; };
  EXPECT(is(tile_from_end(130, 64, 16, 0), 80, 130));
  EXPECT(is(tile_from_end(130, 64, 16, 1), 16, 80));
  EXPECT(is(tile_from_end(130, 64, 16, 2), 0, 16));
  EXPECT(is_empty(tile_from_end(130, 64, 16, 3)));
  EXPECT(is_empty(tile_from_end(0, 64, 16, 0)));
  EXPECT(is_empty(tile_from_end(1, 64, 16, kMaxLength)));
}

void test_splits_are_even_and_cover_the_keys() {
  const int starts[] = {5, 53, 85, 105};
  for (int split = 0; split < 3; ++split) {
    const Range part = split_keys({5, 105}, 16, split, 3);
    EXPECT(part.begin == starts[split] && part.end == starts[split + 1]);
  }
  const Range spare = split_keys({0, 20}, 16, 2, 3);
  EXPECT(spare.end <= spare.begin);
}

}  // namespace
}  // namespace flash

int main() {
  flash::test_padded_batches();
  flash::test_even_tiles_of_a_head_run_together();
  flash::test_long_tiles_start_first();
  flash::test_wider_bands_part_the_tiles_of_a_head();
  flash::test_the_last_band_fills_the_card();
  flash::test_short_sequences_do_not_pay_for_a_long_one();
  flash::test_tiles_count_from_the_end();
  flash::test_splits_are_even_and_cover_the_keys();
  return expect::exit_status();
}
