// What the host hands the Hopper kernels, besides the problem.
#pragma once

#include "csrc/attention/core/schedule.h"
#include "csrc/common/sm90/tensor_map.h"

namespace flash::hopper {

// A warpgroup's registers hold this many columns of the output. Wider values take two launches.
inline constexpr int kMostOutputColumns = 256;

// The queries and the keys of a tile of the kernel for latent keys.
inline constexpr int kLatentRows = 64;

// The keys that a backward block holds. With fewer, the additions to dQ fill the L2 cache's time.
inline constexpr int kBackwardKeys = 128;

// Whether dK and dV of that many keys do not fit the registers together. dV then gets a sweep over
// the queries to itself, which computes the scores again. `plain` is is_plain() of the call.
FLASH_HOST_DEVICE constexpr bool has_value_sweep(int head_dim, int value_dim, bool plain) {
  return head_dim + value_dim > (plain ? 320 : 256);
}

// q, k, v or dout. A kernel parameter that holds one must be __grid_constant__.
struct TileSource {
  using Problem = Params;

  TensorMap map;
  int rows;
  bool packed;

  // Of the first row of a tile. A power of two.
  FLASH_HOST_DEVICE int row_alignment() const { return 1; }
};

template <typename KvSource>
struct ForwardSources {
  TileSource q;
  KvSource k, v;
};

struct BackwardSources {
  TileSource q, k, v, dout;
};

inline constexpr int kMostTasksAhead = 4;

// A forward kernel has a counter of its own for each stream whose id is below this. It leaves that
// at zero for the stream's next call, which saves an allocation and a memset.
inline constexpr int kCountedStreams = 1024;

// Says which persistent block takes which tile. Equal tiles are dealt in turn. Unequal ones go to
// whichever block asks first, which takes a counter.
struct Tickets {
  TileSchedule schedule;
  uint32_t count;
  int blocks;
  int dealt;  // So many tickets go to the blocks of their own numbers. All others are drawn.
  int ahead;  // How many tasks a block may have that some of its warps have not begun.
  uint32_t* counters = nullptr;  // One for each sweep.
  int stream = -1;               // Whose counter to use instead. With neither, all go in turn.
};

}  // namespace flash::hopper
