// The portable forward loop's source of keys and values, for a paged cache.
#pragma once

#include "csrc/attention/sm80/kv_source.cuh"
#include "csrc/paged/core/fault.h"
#include "csrc/paged/sm80/fp8_operands.cuh"

namespace flash {

// ptx::copy_async for data that should leave the L2 cache first. The table, the lengths and the
// kernel's own code then stay in it.
FLASH_DEVICE void copy_async_once(uint32_t destination, const void* source, bool valid) {
  // ptxas 13.0 writes an illegal instruction if it can fold a uniform register into the address of
  // a copy with a policy. It cannot through this, and the source's low bits are zero.
  destination |= reinterpret_cast<uintptr_t>(source) % 16;
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile(
      "{ .reg .pred skip; setp.eq.u32 skip, %2, 0;"
      "  cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, skip, %3; }" ::"r"(
          destination),
      "l"(source), "r"(static_cast<uint32_t>(valid)), "l"(policy)
      : "memory");
}

template <typename T, typename Kv>
struct OperandsOf : Fp8Operands<T, Kv> {};

template <typename T>
struct OperandsOf<T, T> : PlainOperands {};

// One KV head of one sequence, with elements of type Kv. Its methods are those of StridedKv.
// `kReadOnce` says that few other blocks read the same keys.
template <typename T, typename Kv, int kThreads, bool kReadOnce = false>
class PagedKv : public OperandsOf<T, Kv> {
 public:
  using Problem = PagedParams;

  FLASH_DEVICE PagedKv(const PagedParams& p, Span keys, int kv_head)
      : p_(p), keys_(keys), kv_head_(kv_head) {}

  template <typename Tile>
  FLASH_DEVICE void load_keys(Tile tile, int first, int end) const {
    load(tile, p_.k, p_.head_dim, first, end);
  }

  template <typename Tile>
  FLASH_DEVICE void load_values(Tile tile, int first, int end) const {
    load(tile, p_.v, p_.value_dim, first, end);
  }

 private:
  template <typename Tile>
  FLASH_DEVICE void load(Tile tile, const View& cache, int columns, int first, int end) const {
    // An address takes some twenty instructions, so each lane finds one and the warp shares them.
    static_assert(Tile::kRows <= 64, "a lane holds two addresses");
    const auto address = [&](int tile_row) -> uint64_t {
      const int row = first + tile_row;
      const bool used = tile_row < Tile::kRows && row < end;
      const auto [data, exists] = p_.cache_row<const Kv>(cache, keys_, row, kv_head_, used);
      return exists ? reinterpret_cast<uint64_t>(data) : 0;
    };
    const uint64_t upper = address(lane_index());
    const uint64_t lower = Tile::kRows > 32 ? address(lane_index() + 32) : upper;
    const auto locate = [&](int tile_row) {
      const uint64_t row = __shfl_sync(ptx::kWholeWarp, tile_row < 32 ? upper : lower, tile_row);
      return CacheRow<const uint16_t>{reinterpret_cast<const uint16_t*>(row), row != 0};
    };
    for_each_chunk<kThreads>(tile, ScatteredRows<decltype(locate)>{locate}, kUnlimited,
                             columns * sizeof(Kv) / 2,
                             [](uint32_t shared, CacheRow<const uint16_t> chunk, bool inside) {
                               const bool valid = inside && chunk.exists;
                               kReadOnce ? copy_async_once(shared, chunk.data, valid)
                                         : ptx::copy_async(shared, chunk.data, valid);
                             });
  }

  const PagedParams& p_;
  Span keys_;
  int kv_head_;
};

}  // namespace flash
