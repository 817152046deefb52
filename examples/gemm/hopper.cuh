// A CUTLASS 3 GEMM in FP8 for sm_90a. Its two warpgroups take tiles in turn, so that one multiplies
// while the other writes its results.
#pragma once

#include <cutlass/cutlass.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
// This one must follow the builders.
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include "gemm/arguments.h"

namespace gemm {

template <class Tile, class Cluster>
struct Hopper {
  using Element = cutlass::float_e4m3_t;
  using Out = cutlass::bfloat16_t;
  using Rows = cutlass::layout::RowMajor;

  template <class Result, class... Operands>
  using Product = cutlass::epilogue::fusion::Sm90EVT<
      cutlass::epilogue::fusion::Sm90Compute<cutlass::multiplies, Result, float,
                                             cutlass::FloatRoundStyle::round_to_nearest>,
      Operands...>;
  using Sums = cutlass::epilogue::fusion::Sm90AccFetch;
  using LeftScale = cutlass::epilogue::fusion::Sm90ColBroadcast<
      0, Tile, float, float, cute::Stride<cute::_1, cute::_0, cute::_0>, 1, false>;
  using RightScale = cutlass::epilogue::fusion::Sm90RowBroadcast<
      0, Tile, float, float, cute::Stride<cute::_0, cute::_1, cute::_0>, 1, false>;

  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
      cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, Rows, 8, Out, Rows, 8,
      cutlass::epilogue::TmaWarpSpecialized,
      Product<Out, LeftScale, Product<float, RightScale, Sums>>>::CollectiveOp;

  // The sums stay in the tensor cores' accumulators, as with torch's use_fast_accum=True.
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Element, Rows, 16, Element,
      cutlass::layout::ColumnMajor, 16, float, Tile, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      cutlass::gemm::KernelTmaWarpSpecializedPingpongFP8FastAccum>::CollectiveOp;

  // The kernel's type is part of every symbol, so a name of its own keeps those short.
  struct Kernel
      : cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue> {};

  // How many clusters run together across the direction of the walk. CUTLASS pads the grid to whole
  // swizzles and computes the padding, so this allows only a little.
  static int swizzle_for(int rows, int columns) {
    const int down = cutlass::ceil_div(rows, int{cute::size<0>(Tile{}) * cute::size<0>(Cluster{})});
    const int across =
        cutlass::ceil_div(columns, int{cute::size<1>(Tile{}) * cute::size<1>(Cluster{})});
    int swizzle = 8;
    while (1.0 * cutlass::round_up(down, swizzle) * cutlass::round_up(across, swizzle) >
           1.03 * down * across) {
      swizzle /= 2;
    }
    return swizzle;
  }

  // With `along_m`, consecutive blocks go down the rows.
  static cudaError_t run(const Arguments& given, bool along_m) {
    using Device = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;
    typename Kernel::Arguments arguments{};
    arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
    arguments.problem_shape = {given.m, given.n, given.k};
    arguments.mainloop = {static_cast<const Element*>(given.a),
                          {given.k, {}, 0},
                          static_cast<const Element*>(given.b),
                          {given.k, {}, 0}};
    arguments.epilogue.ptr_D = static_cast<Out*>(given.out);
    cute::get<0>(arguments.epilogue.dD) = given.n;
    arguments.epilogue.thread = {{given.a_scale}, {{given.b_scale}, {}, {}}, {}};
    if (const cudaError_t error = cudaGetDevice(&arguments.hw_info.device_id)) return error;
    arguments.hw_info.sm_count =
        cutlass::KernelHardwareInfo::query_device_multiprocessor_count(arguments.hw_info.device_id);

    using Raster = decltype(arguments.scheduler.raster_order);
    arguments.scheduler.raster_order = along_m ? Raster::AlongM : Raster::AlongN;
    arguments.scheduler.max_swizzle_size = swizzle_for(given.m, given.n);
    if (Device::can_implement(arguments) != cutlass::Status::kSuccess) return cudaErrorNotSupported;

    // With CUTLASS_ENABLE_GDC_FOR_SM90, the kernel waits for the one ahead of it before it reads.
    constexpr bool kStartsEarly = true;
    const cutlass::Status status =
        Device().run(arguments, nullptr, given.stream, nullptr, kStartsEarly);
    return status == cutlass::Status::kSuccess ? cudaSuccess : cudaErrorLaunchFailure;
  }
};

}  // namespace gemm
