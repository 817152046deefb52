// A matrix of 16-bit elements in shared memory, in the layout that TMA writes and wgmma reads.
#pragma once

#include "csrc/common/shared_tile.cuh"
#include "csrc/common/sm90/ptx.cuh"
#include "csrc/common/sm90/tensor_map.h"

namespace flash {

// Panels of 64 columns, one after another. Each is a SharedTile, whose permutation is the
// hardware's 128-byte swizzle.
template <int kRowCount, int kColumnCount>
struct PanelTile {
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = round_up(kColumnCount, kPanelColumns);

  using Panel = SharedTile<kRows, kPanelColumns>;
  using Origin = typename Panel::Origin;
  static constexpr int kPeriod = Panel::kPeriod;
  static constexpr int kPanels = kColumns / kPanelColumns;
  static constexpr int kBytes = kPanels * Panel::kBytes;

  struct alignas(1024) Storage {
    char bytes[kBytes];
    FLASH_DEVICE PanelTile tile() const { return {ptx::shared_address(bytes)}; }
  };

  uint32_t base;

  // As in SharedTile. The origin lies in the first panel.
  static FLASH_DEVICE Origin origin(uint32_t row, uint32_t column) { return {row, column}; }

  FLASH_DEVICE uint32_t address(Origin origin, int down, int right) const {
    return panel(right / kPanelColumns).address(origin, down, right % kPanelColumns);
  }

  FLASH_DEVICE Panel panel(int index) const { return {base + index * Panel::kBytes}; }

  // Where an element would lie without the swizzle.
  static FLASH_DEVICE constexpr uint32_t offset(uint32_t row, uint32_t column) {
    return column / kPanelColumns * Panel::kBytes + row * Panel::kPitch +
           column % kPanelColumns * 2;
  }
};

}  // namespace flash
