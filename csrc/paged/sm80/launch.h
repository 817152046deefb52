// Plans and launches the points of the portable back end over a paged cache.
#pragma once

#include "csrc/attention/sm80/launch.h"
#include "csrc/paged/core/params.h"
#include "csrc/paged/sm80/decode_plan.h"

namespace flash::portable {

// `slots` is how many blocks the card runs at once.
inline DecodePlan plan_decode(const PagedParams& p, int slots) {
  constexpr int kSection = DecodePlan::kSection;
  DecodePlan plan{ceil_div(p.batch, kSection), greater(slots / p.kv_heads, 1), {}};
  const int64_t tiles =
      int64_t{lesser(p.batch, kSection)} * ceil_div(p.most_decode_queries * p.group, kDecodeRows);
  // An automatic split gives a tile one share for each whole 1 / target of the section's keys.
  const int64_t most = tiles * (p.splits > 0 ? p.splits : kMaxSplits);
  const int64_t parts = p.splits > 0 ? most : lesser<int64_t>(most, plan.target);
  plan.room.shares = lesser<int64_t>(lesser(most, tiles + parts), INT32_MAX);
  plan.room.parts = p.splits == 1 ? 0 : lesser<int64_t>(parts, INT32_MAX);
  plan.room.merges = lesser<int64_t>(tiles, plan.room.parts / 2);
  return plan;
}

template <typename Kernel>
cudaError_t launch_decode(const Kernel& kernel, const PagedParams& p,
                          const LaunchContext& context) {
  const Geometry block = forward_geometry(kernel);
  const DecodePlan plan = plan_decode(p, context.multiprocessors * block.resident_blocks);
  const int64_t sections = plan.sections;
  const int64_t shares = sections * plan.room.shares, merges = sections * plan.room.merges;
  if (shares >= INT32_MAX) return cudaErrorInvalidConfiguration;
  DecodeResults results{};
  if (merges > 0) {
    const int64_t rows = sections * plan.room.parts * p.kv_heads * kDecodeRows;
    results.merges = static_cast<Share*>(context.workspace->allocate(
        merges * sizeof(Share) + rows * (block.head_dim + 1) * sizeof(float)));
    results.outs = reinterpret_cast<float*>(results.merges + merges);
    results.lses = results.outs + rows * block.head_dim;
  }

  Launcher launcher(context.stream);
  launcher.launch(kernel, shares * p.kv_heads, block.threads, block.shared_bytes, p, plan, results);
  const int tile_rows = lesser(p.most_decode_queries * p.group, kDecodeRows);
  launcher.launch_overlapping(kernel.siblings.merge, merges * p.kv_heads * tile_rows,
                              block.head_dim, 0, p, results, tile_rows);
  return launcher.status();
}

template <typename Kernel>
cudaError_t launch_append(const Kernel& kernel, const PagedParams& p,
                          const LaunchContext& context) {
  Launcher launcher(context.stream);
  launcher.launch(kernel, int64_t{p.batch} * p.new_rows, kAppendThreads, 0, p);
  return launcher.status();
}

}  // namespace flash::portable
