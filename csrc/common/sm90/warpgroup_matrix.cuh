// Asynchronous products of a warpgroup. Each of its four warps holds 16 of the result's 64 rows, as
// an Accumulator.
#pragma once

#include "csrc/common/sm90/panel_tile.cuh"
#include "csrc/common/sm90/wgmma.cuh"
#include "csrc/common/warp_matrix.cuh"

namespace flash {

inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWarpgroupRows = 64;

// An operand that the tensor cores read from a PanelTile, from row or column `first` on.
template <Sum kSum, typename Tile>
class PanelOperand {
 public:
  static constexpr bool kTransposed = kSum == Sum::kDownColumns;

  FLASH_DEVICE PanelOperand(Tile tile, int first)
      : start_((tile.base + (kTransposed ? Tile::offset(0, first) : Tile::offset(first, 0))) / 16) {
  }

  // The descriptor of the `k`th 16 values of the summed index. Its fields count 16 bytes.
  FLASH_DEVICE uint64_t step(int k) const {
    constexpr uint32_t kNextPanel = (kTransposed ? Tile::Panel::kBytes / 16 : 1) << 16;
    constexpr uint64_t kNextEightRows = uint64_t{8 * Tile::Panel::kPitch / 16} << 32;
    constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
    const uint32_t offset = kTransposed ? Tile::offset(16 * k, 0) : Tile::offset(0, 16 * k);
    return kSwizzle128 | kNextEightRows | (start_ + (offset / 16 + kNextPanel));
  }

 private:
  uint32_t start_;
};

template <Sum kSum, typename Tile>
FLASH_DEVICE auto panel_operand(Tile tile, int first) {
  return PanelOperand<kSum, Tile>(tile, first);
}

// A left operand in registers. It must not change while a product reads it.
template <int kDepth>
struct HeldOperand {
  static constexpr bool kTransposed = false;

  uint32_t blocks[kDepth / 16][4];

  template <typename T>
  FLASH_DEVICE void round(const Accumulator<16, kDepth>& matrix) {
#pragma unroll
    for (int k = 0; k < kDepth / 16; ++k) matrix.template pack<T>(blocks[k], 0, k);
    pin();
  }

  // Reads 16 rows of a tile, from `row` on.
  template <typename Tile>
  FLASH_DEVICE void load(Tile tile, int row) {
    const auto source = left_operand<Sum::kAlongRows>(tile, row);
#pragma unroll
    for (int k = 0; k < kDepth / 16; ++k) source.load(blocks[k], 0, k);
    pin();
  }

  FLASH_DEVICE void pin() {
#pragma unroll
    for (int k = 0; k < kDepth / 16; ++k) {
#pragma unroll
      for (int part = 0; part < 4; ++part) ptx::pin(blocks[k][part]);
    }
  }

  // The whole warp calls this. It looks at the second of each two 16-bit elements.
  FLASH_DEVICE uint32_t any_negative() const {
    uint32_t bits = 0;
#pragma unroll
    for (const auto& block : blocks) bits |= block[0] | block[1] | block[2] | block[3];
    return __any_sync(ptx::kWholeWarp, bits >> 31);
  }

  FLASH_DEVICE const auto& step(int k) const { return blocks[k]; }
};

template <int kColumns>
FLASH_DEVICE void pin(Accumulator<16, kColumns>& matrix) {
#pragma unroll
  for (int i = 0; i < matrix.kLaneRows; ++i) {
#pragma unroll
    for (int j = 0; j < matrix.kLaneColumns; ++j) ptx::pin(matrix(i, j));
  }
}

enum class Product { kAssign, kAdd };

// Starts result = left * right, or +=, over `kDepth` values of the summed index.
template <typename T, Product kProduct, int kDepth, int kColumns, typename Left, typename Right>
FLASH_DEVICE void start_product(Accumulator<16, kColumns>& result, const Left& left,
                                const Right& right) {
  using Instruction = ptx::Wgmma<kColumns>;
  if constexpr (kProduct == Product::kAdd) pin(result);
  ptx::begin_products();
  Instruction::template start<T, kProduct == Product::kAdd, Left::kTransposed, Right::kTransposed>(
      result.blocks[0], left.step(0), right.step(0));
#pragma unroll
  for (int k = 1; k < kDepth / 16; ++k) {
    Instruction::template start<T, true, Left::kTransposed, Right::kTransposed>(
        result.blocks[0], left.step(k), right.step(k));
  }
  ptx::commit_products();
}

// Waits for all started products but the latest `kPending`. `results` are those that it finishes.
template <int kPending, typename... Results>
FLASH_DEVICE void finish_products(Results&... results) {
  ptx::wait_products<kPending>();
  (pin(results), ...);
}

}  // namespace flash
