#include "csrc/common/sm90/tensor_map.h"

#include <cstring>
#include <initializer_list>

#include "kernelgen/driver.h"

namespace flash {

bool encode_tensor_map(TensorMap& map, void* data, int columns, TensorAxis rows, TensorAxis heads,
                       TensorAxis batch, int box_rows) {
  cuuint64_t sizes[4] = {static_cast<cuuint64_t>(columns)};
  cuuint64_t byte_strides[3];
  int index = 0;
  for (const TensorAxis& axis : {rows, heads, batch}) {
    // The stride of an axis of one element is arbitrary, but must still look valid.
    const int64_t stride = axis.size == 1 ? columns : axis.stride;
    if (axis.size == 0 || stride <= 0) return false;
    byte_strides[index] = stride * sizeof(uint16_t);
    sizes[++index] = axis.size;
  }
  const cuuint32_t box[4] = {kPanelColumns, static_cast<cuuint32_t>(box_rows), 1, 1};
  const cuuint32_t steps[4] = {1, 1, 1, 1};
  // A row that ends halfway through a line of the cache must not fetch the next head's half.
  const bool halves = columns % kPanelColumns == kPanelColumns / 2;

  CUtensorMap encoded;
  const cudaError_t status = KERNELGEN_CALL_DRIVER(
      cuTensorMapEncodeTiled, &encoded, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, data, sizes,
      byte_strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      halves ? CU_TENSOR_MAP_L2_PROMOTION_L2_64B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != cudaSuccess) return false;
  static_assert(sizeof(map) == sizeof(encoded));
  std::memcpy(&map, &encoded, sizeof(map));
  return true;
}

}  // namespace flash
