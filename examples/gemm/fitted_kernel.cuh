// The persistent sm_90a kernel for a Plan. Two threads of a block load, and warpgroups multiply.
#pragma once

#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED

#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>

#include <cute/arch/copy_sm90_tma.hpp>
#include <cute/tensor.hpp>
#include <utility>

#include "gemm/arguments.h"
#include "gemm/fitted_plan.h"

namespace gemm::fitted {

struct Maps {
  CUtensorMap a, b, out;
};

inline constexpr int kMostStages = 16;

// A slab is the 64 rows of one product. Its results leave through shared memory, a piece at a time.
inline constexpr int kSlabRows = 64;
inline constexpr int kPieceColumns = 32;
inline constexpr int kPieceBytes = kPieceColumns * kPanelBytes;

template <class Element, int kRows>
class Block {
 public:
  static constexpr int kSlabs = kRows == 256 ? 2 : 1;  // Of a warpgroup.
  static constexpr int kGroups = kRows / kSlabRows / kSlabs;
  static constexpr int kThreads = 128 * (1 + kGroups);
  static constexpr int kMostWidth = kRows > 128 ? 192 : 256;
  static constexpr int kPieces = kRows == 128 ? 4 : 2;  // That a warpgroup may have on their way.

  // The stages follow this.
  struct alignas(1024) Shared {
    char pieces[kGroups][kPieces][kPieceBytes];
    cutlass::arch::ClusterTransactionBarrier full[kMostStages];
    cutlass::arch::ClusterBarrier free[kMostStages];
  };

  CUTLASS_DEVICE Block(const Maps& maps, const Arguments& given, const Plan& plan, Shared& shared)
      : maps_(maps), given_(given), plan_(plan), shared_(shared) {}

  CUTLASS_DEVICE void run() {
    if (threadIdx.x < plan_.stages) {
      shared_.full[threadIdx.x].init(2);
      shared_.free[threadIdx.x].init(kGroups * blocks_);
      cutlass::arch::fence_barrier_init();
    } else if (threadIdx.x == 32) {
      for (const CUtensorMap* map : {&maps_.a, &maps_.b, &maps_.out}) {
        cute::prefetch_tma_descriptor(map);
      }
    }
    meet();
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
    const int first = blockIdx.x / blocks_, clusters = gridDim.x / blocks_;
    const int tiles = plan_.down * plan_.across;
    if (group_ < 0) {
      if constexpr (kGroups > 1) cutlass::arch::warpgroup_reg_dealloc<32>();
      if (const int warp = cutlass::canonical_warp_idx_sync(); warp < 2 && cute::elect_one_sync()) {
        for (int tile = first; tile < tiles; tile += clusters) load(warp == 0, corner_of(tile));
      }
    } else {
      if constexpr (kGroups > 1) cutlass::arch::warpgroup_reg_alloc<kGroups == 2 ? 232 : 160>();
      Sums sums{};
      for (int tile = first; tile < tiles; tile += clusters) {
        multiply_at_width<1, kMostWidth / kWidthStep>(sums);
        const auto [row, column] = corner_of(tile);
#pragma unroll
        for (int slab = 0; slab < kSlabs; ++slab) {
          store(sums[slab], row + (group_ * kSlabs + slab) * kSlabRows, column);
        }
      }
      cute::tma_store_wait<0>();
    }
    if (blocks_ > 1) meet();  // The other block may yet arrive at this one's barriers.
  }

 private:
  static constexpr int kPanelElements = kPanelBytes / sizeof(Element);
  static constexpr int kStepBytes = 32;  // Of k, in one product.
  using Sums = float[kSlabs][kMostWidth / 2];

  struct Corner {
    int row, column;
  };

  CUTLASS_DEVICE char* stages() const { return reinterpret_cast<char*>(&shared_ + 1); }

  CUTLASS_DEVICE void meet() const {
    __syncwarp();
    blocks_ > 1 ? cute::cluster_sync() : __syncthreads();
  }

  // A tile that would reach past the last column moves back. Two tiles then write equal results.
  CUTLASS_DEVICE Corner corner_of(int tile) const {
    const int band_tiles = plan_.band * plan_.down;
    const int first = tile / band_tiles * plan_.band, within = tile % band_tiles;
    const int band = min(plan_.band, plan_.across - first);
    int down = within / band, across = first + within % band;
    if (plan_.share == Share::kRows) across = 2 * across + rank_;
    if (plan_.share == Share::kColumns) down = 2 * down + rank_;
    return {down * kRows, max(min(across * plan_.width, given_.m - plan_.width), 0)};
  }

  // Calls `visit(first, count)` for the panels of each stage of a tile.
  template <class Visit>
  CUTLASS_DEVICE void for_each_stage(Visit visit) {
    int first = 0;
#pragma unroll 1
    do {
      visit(first, min(plan_.depth, panels_ - first));
      if (++stage_ == plan_.stages) stage_ = 0, phase_ ^= 1;
    } while ((first += plan_.depth) < panels_);
  }

  // Of a shared operand, each block loads one part for both.
  CUTLASS_DEVICE void load(bool is_b, Corner corner) {
    constexpr auto kHint = static_cast<uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL);
    const CUtensorMap* const map = is_b ? &maps_.b : &maps_.a;
    const bool is_shared = plan_.share == (is_b ? Share::kRows : Share::kColumns);
    const int skipped = !is_shared ? 0 : rank_ * (is_b ? kRows / 2 : plan_.width - plan_.box);
    const int line = (is_b ? corner.row : corner.column) + skipped;
    const int bytes = (is_b ? kRows : is_shared ? 2 * plan_.box : plan_.box) * kPanelBytes;
    char* const start = stages() + ((is_b ? 0 : kRows) + skipped) * kPanelBytes;
    for_each_stage([&](int first, int count) {
      shared_.free[stage_].wait(phase_ ^ 1);
      shared_.full[stage_].arrive_and_expect_tx(count * bytes);
      auto* const full = reinterpret_cast<uint64_t*>(&shared_.full[stage_]);
      char* to = start + stage_ * plan_.depth * panel_bytes_;
#pragma unroll 1
      for (int k = first * kPanelElements; count > 0;
           --count, k += kPanelElements, to += panel_bytes_) {
        is_shared ? cute::SM90_TMA_LOAD_MULTICAST_2D::copy(map, full, 0b11, kHint, to, k, line)
                  : cute::SM90_TMA_LOAD_2D::copy(map, full, kHint, to, k, line);
      }
    });
  }

  // The width is a part of the instruction, so each has a loop of its own.
  template <int kLeast, int kMost>
  CUTLASS_DEVICE void multiply_at_width(Sums& sums) {
    if constexpr (constexpr int kMiddle = (kLeast + kMost) / 2; kLeast == kMost) {
      multiply(sums, std::make_index_sequence<kLeast * kWidthStep / 2>());
    } else if (plan_.width <= kMiddle * kWidthStep) {
      multiply_at_width<kLeast, kMiddle>(sums);
    } else {
      multiply_at_width<kMiddle + 1, kMost>(sums);
    }
  }

  static CUTLASS_DEVICE uint64_t descriptor(const char* rows) {
    cute::GmmaDescriptor described;
    described.bitfield.layout_type_ = static_cast<uint8_t>(cute::SM90::GMMA::LayoutType::B128);
    described.bitfield.leading_byte_offset_ = 1;
    described.bitfield.stride_byte_offset_ = 8 * kPanelBytes / 16;
    return described | cute::cast_smem_ptr_to_uint(rows) / 16 % (1 << 14);
  }

  // FP8 sums stay in the tensor cores' accumulators, as with torch's use_fast_accum=True.
  template <size_t... kSum>
  CUTLASS_DEVICE void multiply(Sums& sums, std::index_sequence<kSum...>) {
    using Shape = cute::Shape<cute::_64, cute::Int<2 * sizeof...(kSum)>, cute::Int<kPanelElements>>;
    using Product = decltype(cute::SM90::GMMA::ss_op_selector<Element, Element, float, Shape>());
    static_assert(std::extent_v<typename Product::CRegisters> == sizeof...(kSum));
    constexpr int kNextPanel = (kRows + 2 * sizeof...(kSum)) * kPanelBytes / 16;
    const uint64_t first_rows = descriptor(stages() + group_ * kSlabs * kSlabRows * kPanelBytes);
    const uint64_t first_columns = descriptor(stages() + kRows * kPanelBytes);
    auto adds = cute::SM90::GMMA::ScaleOut::Zero;
    int previous = -1;
    for_each_stage([&](int, int count) {
      uint32_t offset = stage_ * plan_.depth * kNextPanel;
      shared_.full[stage_].wait(phase_);
#pragma unroll 1
      do {
        cute::warpgroup_arrive();
#pragma unroll
        for (int step = 0; step < kPanelBytes; step += kStepBytes) {
#pragma unroll
          for (int slab = 0; slab < kSlabs; ++slab) {
            Product::fma(first_rows + offset + (slab * kSlabRows * kPanelBytes + step) / 16,
                         first_columns + offset + step / 16, sums[slab][kSum]..., adds);
          }
          adds = cute::SM90::GMMA::ScaleOut::One;
        }
        cute::warpgroup_commit_batch();
        cute::warpgroup_wait<1>();
        if (previous >= 0) release(previous);
        previous = -1;
        offset += kNextPanel;
      } while (--count > 0);
      previous = stage_;
    });
    cute::warpgroup_wait<0>();
    release(previous);
#pragma unroll
    for (auto& slab : sums) (cute::warpgroup_fence_operand(slab[kSum]), ...);
  }

  CUTLASS_DEVICE void release(int stage) const {
    const uint32_t block = threadIdx.x % 128 / 32;
    const bool speaks = threadIdx.x % 32 == 0 && block < blocks_;
    if (speaks && block == rank_) shared_.free[stage].arrive();
    shared_.free[stage].arrive(block, speaks && block != rank_);
  }

  // A lane's `sums` are, for each 8 columns, two neighbours in each of two rows that are 8 apart.
  CUTLASS_DEVICE void store(const float (&sums)[kMostWidth / 2], int row, int column) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
    const auto scale = [&](const float* scales, int index, int count) {
      return sizeof(Element) == 1 ? __ldg(scales + min(index, count - 1)) : 1.0f;
    };
    const int own_row = row + 16 * warp + lane / 4;
    const float of_row[] = {scale(given_.b_scale, own_row, given_.n),
                            scale(given_.b_scale, own_row + 8, given_.n)};
#pragma unroll
    for (int first = 0; first < kMostWidth; first += kPieceColumns) {
      if (first >= plan_.width) break;
      char* const piece = shared_.pieces[group_][pieces_++ % kPieces];
#pragma unroll
      for (int part = 0; part < kPieceColumns; part += 16) {
        uint32_t pairs[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const float* const two = sums + (first + part) / 2 + 2 * i;
          const int at = column + first + part + i / 2 * 8 + lane % 4 * 2;
          const __nv_bfloat162 pair = __floats2bfloat162_rn(
              two[0] * of_row[i % 2] * scale(given_.a_scale, at, given_.m),
              two[1] * of_row[i % 2] * scale(given_.a_scale, at + 1, given_.m));
          pairs[i] = reinterpret_cast<const uint32_t&>(pair);
        }
        const int line = part + lane / 16 * 8 + lane % 8, chunk = 2 * warp + lane / 8 % 2;
        auto* const to = reinterpret_cast<cute::uint128_t*>(piece + line * kPanelBytes);
        cute::SM90_U16x8_STSM_T::copy(pairs[0], pairs[1], pairs[2], pairs[3], to[chunk ^ lane % 8]);
      }
      cute::tma_store_fence();
      cute::tma_store_wait<kPieces - 2>();  // The next piece is free after this barrier.
      cutlass::arch::NamedBarrier::sync(128, group_);
      const int own = first + 8 * warp;
      if (own < plan_.width && lane == 0) {
        cute::SM90_TMA_STORE_2D::copy(&maps_.out, piece + 8 * warp * kPanelBytes, row,
                                      column + own);
      }
      cute::tma_store_arrive();
    }
  }

  const Maps& maps_;
  const Arguments& given_;
  const Plan& plan_;
  Shared& shared_;
  const int group_ = cutlass::canonical_warp_group_idx() - 1;
  const uint32_t blocks_ = plan_.share == Share::kNothing ? 1 : 2;  // Of the cluster.
  const uint32_t rank_ = blockIdx.x % blocks_;
  const int panels_ = (given_.k - 1) / kPanelElements + 1;
  const int panel_bytes_ = (kRows + plan_.width) * kPanelBytes;
  int stage_ = 0;
  uint32_t phase_ = 0;
  uint32_t pieces_ = 0;
};

template <class Element, int kRows>
__global__ void __launch_bounds__(Block<Element, kRows>::kThreads, 1)
    kernel(const __grid_constant__ Maps maps, const __grid_constant__ Arguments given,
           const __grid_constant__ Plan plan) {
  using Own = Block<Element, kRows>;
  extern __shared__ __align__(1024) char memory[];
  // Without the shuffle, ptxas would find this address again in each step, which is slow.
  const uint32_t address = __shfl_sync(~0u, cute::cast_smem_ptr_to_uint(memory), 0);
  Own(maps, given, plan, *static_cast<typename Own::Shared*>(__cvta_shared_to_generic(address)))
      .run();
}

}  // namespace gemm::fitted
