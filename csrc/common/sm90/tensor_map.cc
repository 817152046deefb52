#include "csrc/common/sm90/tensor_map.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <initializer_list>

namespace flash {
namespace {

using Encode = decltype(&cuTensorMapEncodeTiled);

// Found at run time, so that the library loads on a machine without a driver.
Encode find_encode() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  constexpr int kFirstVersion = 12000;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, kFirstVersion,
                                   cudaEnableDefault, nullptr);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault, nullptr);
#endif
  return reinterpret_cast<Encode>(function);
}

// A thread has no context until the runtime first needs one.
bool bind_context() {
  int device = 0;
  return cudaGetDevice(&device) == cudaSuccess && cudaSetDevice(device) == cudaSuccess;
}

}  // namespace

bool encode_tensor_map(TensorMap& map, void* data, int columns, TensorAxis rows, TensorAxis heads,
                       TensorAxis batch, int box_rows) {
  static const Encode encode = find_encode();
  if (encode == nullptr) return false;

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

  CUtensorMap encoded;
  const auto attempt = [&] {
    return encode(&encoded, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, data, sizes, byte_strides, box,
                  steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult result = attempt();
  if (result == CUDA_ERROR_INVALID_CONTEXT && bind_context()) result = attempt();
  if (result != CUDA_SUCCESS) return false;
  static_assert(sizeof(map) == sizeof(encoded));
  std::memcpy(&map, &encoded, sizeof(map));
  return true;
}

}  // namespace flash
