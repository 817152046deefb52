// The division of a block into warps that copy and warps that compute.
#pragma once

#include "csrc/attention/sm90/tile_loader.cuh"
#include "csrc/common/sm90/warpgroup_matrix.cuh"

namespace flash::hopper {

inline constexpr int kMostSharedBytes = 227 * 1024;

// The first warpgroup has three warps that load tiles and one that draws tasks. It gives most of
// its registers to the `kGroups` warpgroups that compute.
template <int kGroups>
class Roles {
 public:
  static_assert(kGroups == 2 || kGroups == 3, "the registers are divided for these counts");
  static constexpr int kLoaders = 3;
  static constexpr int kComputeWarps = 4 * kGroups;
  static constexpr int kTaskReaders = kLoaders + kComputeWarps;
  static constexpr int kThreads = (1 + kGroups) * kWarpgroupThreads;

  // One thread calls `init()`. Then one calls `draw()`, three warps call `load(index, loader)`, and
  // the rest call `compute(warp)`, counting from 0. This object lives in shared memory.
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

    const int warp = warp_index();
    if (warp < 4) {
      ptx::shrink_registers<kGroups == 2 ? 24 : 32>();
      if (warp < kLoaders) {
        load(warp, TileLoader(ptx::shared_address(&loader_barriers_[warp])));
      } else if (lane_index() == 0) {
        draw();
      }
    } else {
      ptx::grow_registers<kGroups == 2 ? 240 : 160>();
      compute(warp - 4);
    }
  }

 private:
  uint64_t loader_barriers_[kLoaders];
};

}  // namespace flash::hopper
