// The Hopper forward pass of 16-bit queries on 8-bit keys and values, which widen in shared memory.
// The values become float16 whatever the queries are, since the hardware converts to that.
#pragma once

#include "csrc/attention/sm90/forward_warp.cuh"
#include "csrc/paged/core/float8.cuh"
#include "csrc/paged/sm90/staging.cuh"

namespace flash::hopper {

// Exact, NaN included.
template <typename T, typename Fp8>
FLASH_DEVICE uint32_t widen_pair(uint16_t pair) {
  uint32_t halves;
  if constexpr (Fp8::kExponentBits == 4) {
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  } else {
    asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(pair));
  }
  if constexpr (!T::kIsBf16) return halves;
  const float2 values = ptx::unpack<Fp16>(halves);
  return __byte_perm(__float_as_uint(values.x), __float_as_uint(values.y), 0x7632);
}

// One warp does this.
template <typename T, typename Fp8, int kColumns, typename From, typename To>
FLASH_DEVICE void widen_tile(From from, To to) {
  const auto source = From::origin(lane_index() % 16, lane_index() / 16 * 8);
  const auto target = To::origin(lane_index() % 16, lane_index() / 16 * 16);
  const auto widen = [](uint32_t low, uint32_t high) {
    return uint4{widen_pair<T, Fp8>(low), widen_pair<T, Fp8>(low >> 16), widen_pair<T, Fp8>(high),
                 widen_pair<T, Fp8>(high >> 16)};
  };
#pragma unroll 1
  for (int down = 0; down < From::kRows; down += 16) {
#pragma unroll
    for (int right = 0; right < kColumns; right += 64) {
      const uint4 chunks[2] = {ptx::load_shared_uint4(from.address(source, down, right / 2)),
                               ptx::load_shared_uint4(from.address(source, down, right / 2 + 16))};
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        ptx::store_shared(to.address(target, down, right + 32 * i),
                          widen(chunks[i].x, chunks[i].y));
        ptx::store_shared(to.address(target, down, right + 32 * i + 8),
                          widen(chunks[i].z, chunks[i].w));
      }
    }
  }
}

// The arguments are those of ForwardTiles.
template <int kDim, int kGroups, int kKeys, int kStages, bool kHold>
struct WideningTiles {
  using NarrowTile = PanelTile<kKeys, kDim / 2>;
  static constexpr int kNarrowStages = 2;
  static constexpr int kNarrowBytes = 2 * kNarrowStages * NarrowTile::kBytes;
  using Wide = ForwardTiles<kDim, kDim, kGroups, kKeys, kStages, kHold, kNarrowBytes + 1024>;
  using Block = typename Wide::Block;

  struct Shared {
    typename NarrowTile::Storage keys[kNarrowStages], values[kNarrowStages];
    Ring<kNarrowStages> key_ring, value_ring;
    typename Wide::Shared wide;
  };
};

template <typename T, typename Fp8, typename Tiles>
FLASH_DEVICE void run_widening_block(const ForwardSources<PageSource>& sources,
                                     const PagedParams& p, const Tickets& tickets) {
  using Wide = typename Tiles::Wide;
  auto& narrow = ptx::dynamic_shared<typename Tiles::Shared>();
  auto& wide = narrow.wide;
  const auto keys = stages(narrow.keys, narrow.key_ring);
  const auto values = stages(narrow.values, narrow.value_ring);
  wide.block.run(
      [&] {
        wide.init(32);
        narrow.key_ring.init(TileLoader::kArrivals, 32);
        narrow.value_ring.init(TileLoader::kArrivals, 32);
      },
      [&] { draw_forward_tasks<Wide, Features::kGeneral>(sources.k, p, tickets, wide.tasks); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_all_tiles<Wide::kKeys>(loader, sources, wide.tasks,
                                      stages(wide.queries, wide.query_ring), keys, values);
        } else if (index == 1) {
          convert_tiles(wide.tasks, keys, stages(wide.keys, wide.key_ring),
                        [](auto from, auto to) { widen_tile<T, Fp8, Wide::kHeadDim>(from, to); });
        } else {
          convert_tiles(
              wide.tasks, values, stages(wide.values, wide.value_ring),
              [](auto from, auto to) { widen_tile<Fp16, Fp8, Wide::kHeadDim>(from, to); });
        }
      },
      [&](int warp) { ForwardWarp<T, Wide, Features::kGeneral, Fp16>(p, wide, warp).run(); });
}

}  // namespace flash::hopper
