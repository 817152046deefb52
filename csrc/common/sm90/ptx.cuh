// Named wrappers for the barriers and bulk copies of sm_90a. A `uint32_t` address is an address in
// shared memory.
#pragma once

#include "csrc/common/ptx.cuh"

namespace flash::ptx {

// The block's dynamic shared memory, aligned for the 128-byte swizzle.
template <typename Layout>
FLASH_DEVICE Layout& dynamic_shared() {
  extern __shared__ __align__(1024) char aligned_dynamic_shared[];
  return *reinterpret_cast<Layout*>(aligned_dynamic_shared);
}

FLASH_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// True in one lane of the warp.
FLASH_DEVICE bool elect_one() {
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected;
}

FLASH_DEVICE void init_barrier(uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

FLASH_DEVICE void arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives, and keeps the phase open until bulk copies have delivered `bytes`.
FLASH_DEVICE void arrive_expecting(uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Waits until the barrier's current phase no longer has this parity.
FLASH_DEVICE void wait_phase(uint32_t barrier, uint32_t parity) {
  asm volatile(
      "{ .reg .pred done;"
      "  again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
      "  @!done bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// A hardware barrier for `threads` threads. __syncthreads() is number 0.
FLASH_DEVICE void sync_named(int number, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

FLASH_DEVICE void arrive_named(int number, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// Makes this thread's writes to shared memory visible to wgmma and to bulk copies.
FLASH_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Orders this thread's bulk copies after the writes to global memory that it has seen.
FLASH_DEVICE void fence_async_proxy_global() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

// Starts copying the box of a tensor map that has its corner at (x0, x1, x2, x3).
FLASH_DEVICE void copy_box(uint32_t destination, const void* map, int x0, int x1, int x2, int x3,
                           uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(destination),
      "l"(map), "r"(x0), "r"(x1), "r"(x2), "r"(x3), "r"(barrier)
      : "memory");
}

// Starts copying contiguous bytes. Both addresses and the size are multiples of 16.
FLASH_DEVICE void copy_bytes(uint32_t destination, const void* source, int bytes,
                             uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(destination),
      "l"(source), "r"(bytes), "r"(barrier)
      : "memory");
}

// Starts adding contiguous floats to global memory, atomically. Aligned as for copy_bytes.
FLASH_DEVICE void add_bytes_to_global(float* destination, uint32_t source, int bytes) {
  asm volatile(
      "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;"
      "cp.async.bulk.commit_group;" ::"l"(destination),
      "r"(source), "r"(bytes)
      : "memory");
}

// The same for a copy, which counts as an addition below.
FLASH_DEVICE void copy_bytes_to_global(void* destination, uint32_t source, int bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
      "cp.async.bulk.commit_group;" ::"l"(destination),
      "r"(source), "r"(bytes)
      : "memory");
}

// Wait until this thread's additions have read their sources, and until they are complete.
FLASH_DEVICE void wait_additions_read() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

FLASH_DEVICE void wait_additions() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

// Lets the L2 cache drop 128 aligned bytes without writing them to memory.
FLASH_DEVICE void discard_line(void* line) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(line) : "memory");
}

// What the flag's writers did before add_to_flag is then visible.
FLASH_DEVICE int read_flag(const int* flag) {
  int value;
  asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

// Reads the flag until it is at least `value`.
FLASH_DEVICE void wait_for_flag(const int* flag, int value) {
  asm volatile(
      "{ .reg .pred early; .reg .s32 seen;"
      "  again: ld.acquire.gpu.global.s32 seen, [%0]; setp.lt.s32 early, seen, %1;"
      "  @early bra.uni again; }" ::"l"(flag),
      "r"(value)
      : "memory");
}

FLASH_DEVICE void add_to_flag(int* flag, int value) {
  asm volatile("red.release.gpu.global.add.s32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

// A whole warpgroup gives registers back to the block, or takes them.
template <int kRegisters>
FLASH_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
FLASH_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

}  // namespace flash::ptx
