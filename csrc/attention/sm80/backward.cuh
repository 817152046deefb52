// The backward pass: prepare the rows, run the main loop on every tile of keys, round the sums.
#pragma once

#include "csrc/attention/core/backward_prepare.cuh"
#include "csrc/attention/sm80/backward_key_tile.cuh"

namespace flash {

template <typename T, typename Tiles, bool kSlopes>
FLASH_DEVICE void differentiate_keys(const BackwardParams& p, const BackwardPlan& plan) {
  // Under a causal mask the first keys are seen by the most queries.
  const Work work = plan.schedule[blockIdx.x];
  const Span queries = query_span(p, work.batch);
  const Span keys = key_sequences(p).span(work.batch);
#pragma unroll 1
  for (int key = work.tile * Tiles::kKeys; key < keys.length; key += plan.key_step) {
    KeyTileGradients<T, Tiles, kSlopes> gradients(p, plan, queries, keys, key,
                                                  work.head * plan.block_heads);
    gradients.run(p.deterministic ? work.tile : 0);
    gradients.store();
  }
}

}  // namespace flash
