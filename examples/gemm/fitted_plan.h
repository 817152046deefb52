// How the fitted kernels cut a problem into tiles.
//
// They compute out.T = b @ a.T, so a tile has *rows* of b and *columns*, which are rows of a. The
// tensor cores take any multiple of 8 columns. Each call chooses the width whose tiles best fill
// the card's last wave, so that the time follows m closely, and one tuned point serves a wide
// range.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace gemm::fitted {

// A panel is a tile's rows or columns, over this many bytes of k. That is the span of TMA's
// swizzle.
inline constexpr int kPanelBytes = 128;

inline constexpr int kWidthStep = 8;

// What the two blocks of a cluster load once for both.
enum class Share { kNothing, kRows, kColumns };

struct Plan {
  Share share;
  int width;          // Of a tile.
  int down, across;   // The count of clusters' tiles in each direction.
  int band;           // So many tiles across are finished before the next, while a is in L2.
  int box;            // The columns that one block loads.
  int depth, stages;  // The panels of a stage of shared memory, and the count of stages.
};

constexpr int ceil_div(int64_t a, int b) { return (a + b - 1) / b; }
constexpr int round_up(int a, int b) { return ceil_div(a, b) * b; }

// About the cycles that a multiprocessor takes for one panel of a tile. Narrow products wait for
// shared memory. The factors of `loaded` are fitted to timings on an H100 and an H200.
inline double panel_cycles(int rows, int width, Share share) {
  const double products = rows / 64 * std::max(2 * width, 64 + width);
  const double loaded =
      rows / (share == Share::kRows ? 2 : 1) + width / (share == Share::kColumns ? 2 : 1);
  return std::max(products, 2.5 * loaded) + 0.5 * loaded;
}

// Leaves `depth` and `stages` to the caller.
inline Plan plan_tiles(int m, int n, int rows, int most_width, Share share, int multiprocessors) {
  const int clusters = multiprocessors / (share == Share::kNothing ? 1 : 2);
  const int pairs_across = share == Share::kRows ? 2 : 1;
  const int down = ceil_div(n, rows * (share == Share::kColumns ? 2 : 1));
  Plan best{};
  double least = std::numeric_limits<double>::infinity();
  for (int width = kWidthStep; width <= most_width; width += kWidthStep) {
    const int across = ceil_div(m, width * pairs_across);
    const double cycles =
        ceil_div(int64_t{down} * across, clusters) * panel_cycles(rows, width, share);
    if (cycles >= least) continue;
    least = cycles;
    best = {share, width, down, across, 0, 0, 0, 0};
  }
  constexpr int kBandColumns = 2048;
  const int bands = ceil_div(m, kBandColumns);
  best.band = ceil_div(best.across, bands);
  // TMA is slow to fill in rows that do not exist, so none is asked for.
  best.box = share == Share::kColumns ? round_up(best.width / 2, 8) : std::min(best.width, m);
  return best;
}

}  // namespace gemm::fitted
