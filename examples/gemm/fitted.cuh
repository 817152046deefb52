// Launches a fitted kernel.
#pragma once

#include "gemm/fitted_kernel.cuh"
// This one must follow the kernel, which configures CuTe.
#include <cutlass/cuda_host_adapter.hpp>

namespace gemm::fitted {

// Describes a contiguous matrix, of which a copy takes one panel of `box` rows.
template <class Element>
bool describe(CUtensorMap& map, const void* data, int rows, int columns, int box) {
  const cuuint64_t sizes[] = {cuuint64_t(columns), cuuint64_t(rows)};
  const cuuint64_t stride = columns * sizeof(Element);
  const cuuint32_t extent[] = {kPanelBytes / sizeof(Element), cuuint32_t(box)}, steps[] = {1, 1};
  const auto type =
      sizeof(Element) == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  return CUTLASS_CUDA_DRIVER_WRAPPER_CALL(cuTensorMapEncodeTiled)(
             &map, type, 2, const_cast<void*>(data), sizes, &stride, extent, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

// A stage has `depth` panels, or fewer if three such would not fit.
template <class Element, int kRows>
cudaError_t run(const Arguments& given, Share share, int depth) {
  using Own = Block<Element, kRows>;
  if (given.m == 0 || given.n == 0) return cudaSuccess;
  int device, multiprocessors;
  if (const cudaError_t error = cudaGetDevice(&device)) return error;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);

  constexpr int kSharedBytes = 227 << 10, kFixedBytes = sizeof(typename Own::Shared);
  Plan plan = plan_tiles(given.m, given.n, kRows, Own::kMostWidth, share, multiprocessors);
  const int panel_bytes = (kRows + plan.width) * kPanelBytes;
  const int panels = (kSharedBytes - kFixedBytes) / panel_bytes;
  plan.depth = std::min(depth, panels / 3);
  plan.stages = std::min(panels / plan.depth, kMostStages);

  Maps maps;
  const int rows = share == Share::kRows ? kRows / 2 : kRows;
  if (!describe<Element>(maps.a, given.a, given.m, given.k, plan.box) ||
      !describe<Element>(maps.b, given.b, given.n, given.k, rows) ||
      !describe<cutlass::bfloat16_t>(maps.out, given.out, given.m, given.n, 8)) {
    return cudaErrorInvalidValue;
  }

  const unsigned blocks = share == Share::kNothing ? 1 : 2;
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {blocks, 1, 1};
  const unsigned clusters = std::min<int>(plan.down * plan.across, multiprocessors / blocks);
  const size_t bytes = kFixedBytes + plan.stages * plan.depth * panel_bytes;
  const cudaLaunchConfig_t launch{clusters * blocks, Own::kThreads, bytes,
                                  given.stream,      attributes,    2};
  const auto function = kernel<Element, kRows>;
  cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  return cudaLaunchKernelEx(&launch, function, maps, given, plan);
}

}  // namespace gemm::fitted
