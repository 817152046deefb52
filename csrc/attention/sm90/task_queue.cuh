// Persistent blocks: each multiprocessor runs one, which takes tiles of a TileSchedule until none
// is left.
#pragma once

#include "csrc/attention/sm90/arguments.h"
#include "csrc/common/sm90/ring.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash::hopper {

// One warp of each block calls this. `tiles_of(batch)` counts the tiles of one head of a sequence.
// A launch may have its blocks and its tickets several times, once for each sweep. `counters` is
// null if they are dealt in turn.
template <int kSweep = 0, typename Count, typename Visit>
FLASH_DEVICE void for_each_ticket(const Tickets& tickets, uint32_t* counters, Count tiles_of,
                                  Visit visit) {
  const TileSchedule& schedule = tickets.schedule;
  const uint32_t block = blockIdx.x - kSweep * tickets.blocks;
  const auto next = [&](uint32_t last) {
    if (counters && lane_index() == 0) last = atomicAdd(counters + kSweep, 1);
    return tickets.dealt + __shfl_sync(ptx::kWholeWarp, last, 0);
  };
  // Where most sequences have few tiles or none, tickets number only the tiles that exist. They
  // only grow, so one walk through the batch finds them all. It has passed `passed` tiles when it
  // looks at the 32 sequences from `first` on.
  int first = 0;
  uint32_t passed = 0;
  const auto find = [&](uint32_t ticket, Work& work) {
#pragma unroll 1
    for (; first < schedule.packed_sequences(); first += 32) {
      const int batch = first + lane_index();
      const uint32_t tiles = batch < schedule.packed_sequences() ? tiles_of(batch) : 0;
      const uint32_t count = tiles * schedule.heads(), start = passed + sum_before(count);
      if (const uint32_t holders = __ballot_sync(ptx::kWholeWarp, ticket - start < count)) {
        const int lane = __ffs(holders) - 1;
        work = schedule.in_bands(first + lane, __shfl_sync(ptx::kWholeWarp, tiles, lane),
                                 ticket - __shfl_sync(ptx::kWholeWarp, start, lane));
        return true;
      }
      passed = __shfl_sync(ptx::kWholeWarp, start + count, 31);
    }
    return false;
  };
#pragma unroll 1
  for (uint32_t ticket = tickets.dealt > 0 ? block : next(0); ticket < tickets.count;
       ticket = next(ticket)) {
    Work work;
    if (schedule.packed_sequences() == 0) {
      work = schedule[ticket];
    } else if (!find(ticket, work)) {
      return;
    }
    visit(work);
  }
}

// Passes tasks from one warp to all the other warps of its block. Lives in shared memory. Each side
// counts its own `turn` from 0.
template <typename Task>
class TaskQueue {
 public:
  FLASH_DEVICE void init(int warps) { ring_.init(1, 32 * warps); }

  // Returns once fewer than `ahead` tasks are unreleased, so no ticket is drawn before then.
  FLASH_DEVICE void publish(const Task& task, uint32_t& turn, int ahead) {
    if (lane_index() == 0) {
      memcpy(words_[ring_.stage(turn)], &task, sizeof(task));
      words_[ring_.stage(turn)][kTaskWords] = true;
      ptx::arrive(ring_.full_barrier(turn));
    }
    ring_.wait_until_free(++turn + kMostTasksAhead - ahead);
    __syncwarp();  // No lane may still wait when the next task ends this phase of the barrier.
  }

  FLASH_DEVICE void close(uint32_t turn) {
    if (lane_index() != 0) return;
    words_[ring_.stage(turn)][kTaskWords] = false;
    ptx::arrive(ring_.full_barrier(turn));
  }

  // Returns false if there are no more tasks. Otherwise the warp must release this one.
  FLASH_DEVICE bool read(Task& task, uint32_t& turn) const {
    ring_.wait_until_full(turn);
    // The shuffles tell the compiler that the whole warp has one task, so that it can keep tile
    // descriptors in uniform registers.
    const int word = words_[ring_.stage(turn++)][lesser(ptx::unhoisted_lane(), kTaskWords)];
    int words[kTaskWords];
#pragma unroll
    for (int i = 0; i < kTaskWords; ++i) words[i] = __shfl_sync(ptx::kWholeWarp, word, i);
    memcpy(&task, words, sizeof(task));
    return __shfl_sync(ptx::kWholeWarp, word, kTaskWords);
  }

  // Each lane read a word for itself, so each arrives.
  FLASH_DEVICE void release(uint32_t turn) const { ring_.release_thread(turn - 1); }

  FLASH_DEVICE bool take(Task& task, uint32_t& turn) const {
    if (!read(task, turn)) return false;
    release(turn);
    return true;
  }

  // For a warp that loads `steps` tiles in a task: the step at which to release it. Early enough
  // to hide the start of the next task, and late enough that tickets go to blocks about to be idle.
  static FLASH_DEVICE int release_step(int steps) { return greater(steps - 3, 0); }

 private:
  static constexpr int kTaskWords = sizeof(Task) / sizeof(int);
  static_assert(kTaskWords < 32, "each lane reads one word");

  Ring<kMostTasksAhead> ring_;
  int words_[kMostTasksAhead][kTaskWords + 1];  // The last says whether there is a task.
};

}  // namespace flash::hopper
