// Launches the Hopper points over a paged cache or 8-bit keys, as csrc/attention/sm90/launch.h
// does.
#pragma once

#include "csrc/attention/sm90/launch.h"
#include "csrc/paged/core/decode_launch.h"
#include "csrc/paged/sm90/page_source.h"

namespace flash::hopper {

// TMA copies two 8-bit elements as one of 16 bits.
inline View in_pairs(const View& view) {
  return {view.data, view.batch_stride / 2, view.row_stride / 2, view.head_stride / 2};
}

template <typename Loop>
cudaError_t launch_on_8_bits(const Loop& loop, const Geometry& block, const PagedParams& p,
                             bool narrow_queries, const LaunchContext& context) {
  ForwardSources<PageSource> sources;
  if (!map_like_q(sources.q, narrow_queries ? in_pairs(p.q) : p.q,
                  narrow_queries ? p.head_dim / 2 : p.head_dim, p, block.queries) ||
      !map_like_k(sources.k, in_pairs(p.k), p.head_dim / 2, p, block.keys) ||
      !map_like_k(sources.v, in_pairs(p.v), p.value_dim / 2, p, block.keys)) {
    return cudaErrorNotSupported;
  }
  // These kernels run at different speeds on different multiprocessors, even on equal tiles.
  return launch_tasks(loop, block, sources, p, true, context);
}

template <typename Kernel>
cudaError_t launch_prefill(const Kernel& kernel, const PagedParams& p,
                           const LaunchContext& context) {
  if (kernel.params.kv_dtype == kernel.params.dtype) {
    return launch_forward<PageSource>(kernel, p, context);
  }
  return launch_on_8_bits(kernel.siblings.general, forward_geometry(kernel), p, false, context);
}

template <typename Kernel>
cudaError_t launch_fp8(const Kernel& kernel, const PagedParams& p, const LaunchContext& context) {
  return launch_on_8_bits(kernel, forward_geometry(kernel), p, true, context);
}

template <typename Kernel>
cudaError_t launch_latent_decode(const Kernel& kernel, const PagedParams& p,
                                 const LaunchContext& context) {
  PageSource keys;
  if (!map_like_k(keys, p.k, p.head_dim, p, kLatentRows)) return cudaErrorNotSupported;
  return launch_shares(kernel, latent_geometry(kernel), p, context, keys);
}

}  // namespace flash::hopper
