// Describes a tensor to TMA, the copy engine of sm_90.
#pragma once

#include "csrc/common/integers.h"

namespace flash {

// The width of one copy: 128 bytes of 16-bit elements.
inline constexpr int kPanelColumns = 64;

// A CUtensorMap, without cuda.h.
struct alignas(64) TensorMap {
  uint64_t opaque[16];
};

struct TensorAxis {
  int64_t size;
  int64_t stride;  // In elements.
};

// Maps 16-bit elements, indexed by (column, row, head, batch), for copies of one panel of
// `box_rows` rows. Returns false if TMA cannot read the tensor: if it is empty, expanded or
// reversed, for example.
bool encode_tensor_map(TensorMap& map, void* data, int columns, TensorAxis rows, TensorAxis heads,
                       TensorAxis batch, int box_rows);

}  // namespace flash
