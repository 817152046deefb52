// The division of a block into warps that copy and warps that compute.
#pragma once

#include "csrc/attention/sm90/tile_loader.cuh"
#include "csrc/common/overlap.cuh"
#include "csrc/common/sm90/warpgroup_matrix.cuh"

namespace flash::hopper {

inline constexpr int kMostSharedBytes = 227 * 1024;

// The BiasStage of each warp that computes follows the block's `Shared`.
template <typename Shared, typename Scores>
FLASH_DEVICE uint32_t bias_stage(int warp) {
  static_assert(sizeof(Shared) % 128 == 0, "a stage starts with the first bank");
  return ptx::dynamic_shared_address() + sizeof(Shared) +
         warp * 2 * Scores::kRows * Scores::kColumns;
}

// The first warpgroup has three warps that load tiles and one that draws tasks. It gives most of
// its registers to the `kGroups` warpgroups that compute, or a little less if its warps `kConvert`
// tiles. `kResident` blocks share a multiprocessor.
template <int kGroups, bool kConvert = false, int kResident = 1>
class Roles {
 public:
  static_assert(kGroups == 2 || kGroups == 3, "the registers are divided for these counts");
  static_assert(kResident == 1 || (kResident == 2 && kGroups == 2), "and for these");
  static constexpr int kLoaders = 3;
  static constexpr int kComputeWarps = 4 * kGroups;
  static constexpr int kTaskReaders = kLoaders + kComputeWarps;
  static constexpr int kThreads = (1 + kGroups) * kWarpgroupThreads;

  // One thread calls `init()`. Then one warp calls `draw()`, three call `load(index, loader)`, and
  // the rest call `compute(warp)`, counting from 0. This object lives in shared memory. The kernel
  // may be launched overlapping, so `init()` must not touch global memory.
  template <typename Init, typename Draw, typename Load, typename Compute>
  FLASH_DEVICE void run(Init init, Draw draw, Load load, Compute compute) {
    if (threadIdx.x == 0) {
      init();
#pragma unroll
      for (uint64_t& barrier : loader_barriers_)
        ptx::init_barrier(ptx::shared_address(&barrier), 1);
      ptx::fence_async_proxy();
    }
    __syncthreads();
    wait_for_previous_kernel();
    admit_next_kernel();

    const int warp = warp_index();
    if (warp < 4) {
      ptx::shrink_registers<kGroups == 3 || kResident == 2 ? 32 : kConvert ? 40 : 24>();
      if (warp < kLoaders) {
        load(warp, TileLoader(ptx::shared_address(&loader_barriers_[warp])));
      } else {
        draw();
      }
    } else {
      ptx::grow_registers<kResident == 2 ? 104 : kGroups == 3 ? 160 : kConvert ? 232 : 240>();
      compute(warp - 4);
    }
  }

 private:
  uint64_t loader_barriers_[kLoaders];
};

// The warpgroups pass one part of their steps round in a fixed order, so that each is in another
// part. They must all take as many turns.
template <int kGroups>
struct Turns {
  int group;

  FLASH_DEVICE void begin() const {
    if (group == kGroups - 1) pass();
  }
  FLASH_DEVICE void wait() const { ptx::sync_named(1 + group, 2 * kWarpgroupThreads); }
  FLASH_DEVICE void pass() const {
    ptx::arrive_named(group == kGroups - 1 ? 1 : 2 + group, 2 * kWarpgroupThreads);
  }
  // Takes up the last pass.
  FLASH_DEVICE void end() const {
    if (group == 0) wait();
  }
};

}  // namespace flash::hopper
