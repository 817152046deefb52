// The backward pass: prepare the rows, run the main loop on every tile of keys, round the sums.
#pragma once

#include "csrc/attention/core/backward_prepare.cuh"
#include "csrc/attention/sm80/backward_key_tile.cuh"

namespace flash {

template <typename T, typename Tiles>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kResidentBlocks)
    backward_kernel(const __grid_constant__ BackwardParams p,
                    const __grid_constant__ BackwardPlan<Tiles::kHeadDim> plan) {
  // Under a causal mask the first keys are seen by the most queries.
  const Work work = plan.schedule[blockIdx.x];
  const Span queries = query_span(p, work.batch);
  const Span keys = span_of(p.cu_seqlens_k, p.k_rows, work.batch);
#pragma unroll 1
  for (int key = work.tile * Tiles::kKeys; key < keys.length; key += plan.key_step) {
    KeyTileGradients<T, Tiles> gradients(p, plan, queries, keys, key, work.head * plan.block_heads);
    gradients.run(p.deterministic ? work.tile : 0);
    gradients.store();
  }
}

template <typename T, typename Tiles>
cudaError_t launch_backward(const BackwardParams& p, const LaunchContext& context) {
  const auto plan = plan_backward<Tiles>(p, context);
  Launcher launcher(context.stream);
  launch_prepare<T>(launcher, p, plan);
  launcher.launch(backward_kernel<T, Tiles>, plan.schedule.blocks(), Tiles::kThreads,
                  Tiles::kSharedBytes, p, plan);
  launch_round_gradients<T>(launcher, p, plan);
  return launcher.status();
}

// Uses `Tiles` on cards that have the shared memory for them, and `SmallTiles` on the others.
template <typename T, typename Tiles, typename SmallTiles>
cudaError_t launch_fitting_backward(const BackwardParams& p, const LaunchContext& context) {
  if constexpr (Tiles::kSharedBytes > kPortableSharedBytes) {
    static_assert(SmallTiles::kSharedBytes <= kPortableSharedBytes,
                  "one choice of tiles must fit sm_86 and sm_89");
    if (Tiles::kSharedBytes > context.shared_bytes) {
      return launch_backward<T, SmallTiles>(p, context);
    }
  }
  return launch_backward<T, Tiles>(p, context);
}

}  // namespace flash
