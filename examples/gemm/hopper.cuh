// A CUTLASS 3 GEMM for sm_90a.
#pragma once

#include <cutlass/cutlass.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
// This one must follow the builders.
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <type_traits>

#include "gemm/arguments.h"

namespace gemm {

// With this macro, a kernel waits for the one ahead of it before it reads anything, and so may be
// started early.
#ifdef CUTLASS_ENABLE_GDC_FOR_SM90
constexpr bool kStartsEarly = true;
#else
constexpr bool kStartsEarly = false;
#endif

enum class Schedule {
  kPlain,        // A block for each tile. Several fit on a multiprocessor if they have few stages.
  kPingpong,     // Persistent blocks, whose two warpgroups take tiles in turn.
  kCooperative,  // Persistent blocks, whose two warpgroups share each tile.
  kStreamK,      // As cooperative, and blocks may share the k of a tile.
};

// What needs no kernel of its own.
struct Order {
  bool along_m;  // Whether consecutive blocks go down the rows.
  int swizzle;   // The most clusters across that direction that run together.
  int splits;    // For kStreamK, the parts of k. 1 lets CUTLASS balance the last wave.
};

// With kSwap, the kernel computes out.T = b @ a.T. A tile is at least 64 rows high but may be
// narrow, so a small m then wastes nothing. Zero stages are as many as fit.
template <class Element, class Tile, class Cluster, Schedule kSchedule, bool kSwap, int kStages>
struct Hopper {
  static constexpr bool kScaled = sizeof(Element) == 1;
  static constexpr int kAlignment = 16 / sizeof(Element);

  template <class Plain, class Pingpong, class Cooperative>
  using BySchedule = std::conditional_t<
      kSchedule == Schedule::kPlain, Plain,
      std::conditional_t<kSchedule == Schedule::kPingpong, Pingpong, Cooperative>>;

  using Out = cutlass::bfloat16_t;
  using OutLayout =
      std::conditional_t<kSwap, cutlass::layout::ColumnMajor, cutlass::layout::RowMajor>;

  template <template <class> class Operation, class Result, class... Operands>
  using Apply = cutlass::epilogue::fusion::Sm90EVT<
      cutlass::epilogue::fusion::Sm90Compute<Operation, Result, float,
                                             cutlass::FloatRoundStyle::round_to_nearest>,
      Operands...>;
  using Sums = cutlass::epilogue::fusion::Sm90AccFetch;
  using LeftScale = cutlass::epilogue::fusion::Sm90ColBroadcast<
      0, Tile, float, float, cute::Stride<cute::_1, cute::_0, cute::_0>, 1, false>;
  using RightScale = cutlass::epilogue::fusion::Sm90RowBroadcast<
      0, Tile, float, float, cute::Stride<cute::_0, cute::_1, cute::_0>, 1, false>;
  using Fusion = std::conditional_t<kScaled,
                                    Apply<cutlass::multiplies, Out, LeftScale,
                                          Apply<cutlass::multiplies, float, RightScale, Sums>>,
                                    Apply<cutlass::epilogue::thread::Identity, Out, Sums>>;

  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
      cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, OutLayout, 8, Out,
      OutLayout, 8,
      BySchedule<cutlass::epilogue::TmaWarpSpecialized, cutlass::epilogue::TmaWarpSpecialized,
                 cutlass::epilogue::TmaWarpSpecializedCooperative>,
      Fusion>::CollectiveOp;

  // FP8 sums stay in the tensor cores' accumulators, as with torch's use_fast_accum=True.
  using MainloopSchedule =
      std::conditional_t<kScaled,
                         BySchedule<cutlass::gemm::KernelTmaWarpSpecializedFP8FastAccum,
                                    cutlass::gemm::KernelTmaWarpSpecializedPingpongFP8FastAccum,
                                    cutlass::gemm::KernelTmaWarpSpecializedCooperativeFP8FastAccum>,
                         BySchedule<cutlass::gemm::KernelTmaWarpSpecialized,
                                    cutlass::gemm::KernelTmaWarpSpecializedPingpong,
                                    cutlass::gemm::KernelTmaWarpSpecializedCooperative>>;
  using Stages = std::conditional_t<
      kStages == 0,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      cutlass::gemm::collective::StageCount<kStages>>;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Element, cutlass::layout::RowMajor,
      kAlignment, Element, cutlass::layout::ColumnMajor, kAlignment, float, Tile, Cluster, Stages,
      MainloopSchedule>::CollectiveOp;

  // The kernel's type is part of every symbol, so a name of its own keeps those short.
  struct Kernel : cutlass::gemm::kernel::GemmUniversal<
                      cute::Shape<int, int, int>, Mainloop, Epilogue,
                      std::conditional_t<kSchedule == Schedule::kStreamK,
                                         cutlass::gemm::StreamKScheduler, void>> {};

  // CUTLASS pads the grid to whole swizzles and computes the padding, so this allows only a little.
  static int fitted_swizzle(int rows, int columns, int swizzle) {
    const int down = cutlass::ceil_div(rows, int{cute::size<0>(Tile{}) * cute::size<0>(Cluster{})});
    const int across =
        cutlass::ceil_div(columns, int{cute::size<1>(Tile{}) * cute::size<1>(Cluster{})});
    while (1.0 * cutlass::round_up(down, swizzle) * cutlass::round_up(across, swizzle) >
           1.03 * down * across) {
      swizzle /= 2;
    }
    return swizzle;
  }

  static cudaError_t run(const Arguments& given, const Order& order) {
    using Device = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;
    const int rows = kSwap ? given.n : given.m;
    const int columns = kSwap ? given.m : given.n;

    typename Kernel::Arguments arguments{};
    arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
    arguments.problem_shape = {rows, columns, given.k};
    arguments.mainloop = {static_cast<const Element*>(kSwap ? given.b : given.a),
                          {given.k, {}, 0},
                          static_cast<const Element*>(kSwap ? given.a : given.b),
                          {given.k, {}, 0}};
    arguments.epilogue.ptr_D = static_cast<Out*>(given.out);
    cute::get<kSwap ? 1 : 0>(arguments.epilogue.dD) = given.n;
    if constexpr (kScaled) {
      arguments.epilogue.thread = {{kSwap ? given.b_scale : given.a_scale},
                                   {{kSwap ? given.a_scale : given.b_scale}, {}, {}},
                                   {}};
    }
    if (const cudaError_t error = cudaGetDevice(&arguments.hw_info.device_id)) return error;
    arguments.hw_info.sm_count =
        cutlass::KernelHardwareInfo::query_device_multiprocessor_count(arguments.hw_info.device_id);

    using Raster = decltype(arguments.scheduler.raster_order);
    arguments.scheduler.raster_order = order.along_m ? Raster::AlongM : Raster::AlongN;
    arguments.scheduler.max_swizzle_size = fitted_swizzle(rows, columns, order.swizzle);
    if constexpr (kSchedule == Schedule::kStreamK) {
      arguments.scheduler.splits = order.splits;
    }

    if (Device::can_implement(arguments) != cutlass::Status::kSuccess ||
        Device::get_workspace_size(arguments) > given.workspace_bytes) {
      return cudaErrorNotSupported;
    }
    const cutlass::Status status =
        Device().run(arguments, given.workspace, given.stream, nullptr, kStartsEarly);
    return status == cutlass::Status::kSuccess ? cudaSuccess : cudaErrorLaunchFailure;
  }
};

}  // namespace gemm
