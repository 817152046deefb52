// The barriers that pass a ring of buffers from the warps that fill them to those that read them.
#pragma once

#include "csrc/common/sm90/ptx.cuh"

namespace flash {

// Lives in shared memory. Both sides count the fillings from 0, and pass that count as `turn`.
template <int kStages>
class Ring {
 public:
  // A buffer is full after `fills` arrivals, and free after `readers` warps or threads release it.
  FLASH_DEVICE void init(int fills, int readers) {
#pragma unroll
    for (int turn = 0; turn < kStages; ++turn) {
      ptx::init_barrier(full_barrier(turn), fills);
      ptx::init_barrier(free_barrier(turn), readers);
    }
  }

  static FLASH_DEVICE uint32_t stage(uint32_t turn) { return turn % kStages; }

  FLASH_DEVICE uint32_t full_barrier(uint32_t turn) const {
    return ptx::shared_address(&full_[stage(turn)]);
  }

  FLASH_DEVICE void wait_until_free(uint32_t turn) const {
    ptx::wait_phase(free_barrier(turn), (turn / kStages + 1) % 2);
  }

  // The wait comes after whatever computes `zero`.
  FLASH_DEVICE void wait_until_full(uint32_t turn, uint32_t zero = 0) const {
    ptx::wait_phase(full_barrier(turn), turn / kStages % 2 + zero);
  }

  // Releases for this thread alone.
  FLASH_DEVICE void release_thread(uint32_t turn) const { ptx::arrive(free_barrier(turn)); }

  // Releases for a whole warp, which must all call it.
  FLASH_DEVICE void release(uint32_t turn) const {
    __syncwarp();
    if (ptx::elect_one()) release_thread(turn);
  }

 private:
  FLASH_DEVICE uint32_t free_barrier(uint32_t turn) const {
    return ptx::shared_address(&free_[stage(turn)]);
  }

  uint64_t full_[kStages];
  uint64_t free_[kStages];
};

}  // namespace flash
