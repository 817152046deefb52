// Persistent blocks: each multiprocessor runs one, which takes tiles of a TileSchedule until none
// is left.
#pragma once

#include "csrc/attention/sm90/arguments.h"
#include "csrc/common/sm90/ring.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash::hopper {

// One thread of each block calls this.
template <typename Visit>
FLASH_DEVICE void for_each_ticket(const Tickets& tickets, Visit visit) {
#pragma unroll 1
  for (uint32_t ticket = blockIdx.x; ticket < tickets.count;
       ticket = tickets.blocks + (tickets.counter ? atomicAdd(tickets.counter, 1) : ticket)) {
    visit(tickets.schedule[ticket]);
  }
}

// Passes tasks, one at a time, from one thread to all the other warps of its block. Lives in shared
// memory. Each side counts its own `turn` from 0.
template <typename Task>
class TaskQueue {
 public:
  FLASH_DEVICE void init(int warps) { ring_.init(1, 32 * warps); }

  // Returns once every reader has released the task, so the next ticket is not drawn before then.
  FLASH_DEVICE void publish(const Task& task, uint32_t& turn) {
    memcpy(words_, &task, sizeof(task));
    words_[kTaskWords] = true;
    ptx::arrive(ring_.full_barrier(0));
    ring_.wait_until_free(++turn);
  }

  FLASH_DEVICE void close() {
    words_[kTaskWords] = false;
    ptx::arrive(ring_.full_barrier(0));
  }

  // Returns false if there are no more tasks. Otherwise the warp must release this one.
  FLASH_DEVICE bool read(Task& task, uint32_t& turn) const {
    ring_.wait_until_full(turn++);
    // The shuffles tell the compiler that the whole warp has one task, so that it can keep tile
    // descriptors in uniform registers.
    const int word = words_[lesser(lane_index(), kTaskWords)];
    int words[kTaskWords];
#pragma unroll
    for (int i = 0; i < kTaskWords; ++i) words[i] = __shfl_sync(ptx::kWholeWarp, word, i);
    memcpy(&task, words, sizeof(task));
    return __shfl_sync(ptx::kWholeWarp, word, kTaskWords);
  }

  // Each lane read a word for itself, so each arrives.
  FLASH_DEVICE void release() const { ring_.release_thread(0); }

  FLASH_DEVICE bool take(Task& task, uint32_t& turn) const {
    if (!read(task, turn)) return false;
    release();
    return true;
  }

  // For a warp that loads `steps` tiles in a task: the step at which to release it. Early enough
  // to hide the start of the next task, and late enough that tickets go to blocks about to be idle.
  static FLASH_DEVICE int release_step(int steps) { return greater(steps - 3, 0); }

 private:
  static constexpr int kTaskWords = sizeof(Task) / sizeof(int);
  static_assert(kTaskWords < 32, "each lane reads one word");

  Ring<1> ring_;
  int words_[kTaskWords + 1];  // The last says whether there is a task.
};

}  // namespace flash::hopper
