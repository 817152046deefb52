// Plans and launches a decode pass of either back end.
#pragma once

#include "csrc/attention/core/audit_launch.h"
#include "csrc/attention/core/gaps.h"
#include "csrc/attention/core/geometry.h"
#include "csrc/attention/core/partials.h"
#include "csrc/attention/core/split_count.h"
#include "csrc/common/launch_context.h"
#include "csrc/common/launcher.h"
#include "csrc/paged/core/decode_plan.h"
#include "csrc/paged/core/params.h"

namespace flash {

// `slots` is how many blocks the card runs at once.
inline DecodePlan plan_decode(const PagedParams& p, int tile_rows, int slots) {
  constexpr int kSection = DecodePlan::kSection;
  DecodePlan plan{ceil_div(p.batch, kSection), greater(slots / p.kv_heads, 1), {}};
  const int64_t tiles =
      int64_t{lesser(p.batch, kSection)} * ceil_div(p.most_decode_queries * p.group, tile_rows);
  const int fixed = has_invariant_splits(p)
                        ? invariant_splits(most_keys_seen(p, p.most_decode_queries))
                        : p.splits;
  // An automatic split gives a tile one share for each whole 1 / target of the section's keys.
  const int64_t most = tiles * (fixed > 0 ? fixed : kMaxSplits);
  const int64_t parts = fixed > 0 ? most : lesser<int64_t>(most, plan.target);
  plan.room.shares = lesser<int64_t>(lesser(most, tiles + parts), INT32_MAX);
  plan.room.parts = fixed == 1 ? 0 : lesser<int64_t>(parts, INT32_MAX);
  plan.room.merges = lesser<int64_t>(tiles, plan.room.parts / 2);
  return plan;
}

// `sources` are the main kernel's first arguments.
template <typename Kernel, typename... Sources>
cudaError_t launch_shares(const Kernel& kernel, const Geometry& block, const PagedParams& p,
                          const LaunchContext& context, const Sources&... sources) {
  const DecodePlan plan =
      plan_decode(p, block.queries, context.multiprocessors * block.resident_blocks);
  const int64_t sections = plan.sections;
  const int64_t shares = sections * plan.room.shares, merges = sections * plan.room.merges;
  if (shares >= INT32_MAX) return cudaErrorInvalidConfiguration;
  const int width = output_width(block.head_dim);
  DecodeResults results{};
  if (merges > 0) {
    const int64_t rows = sections * plan.room.parts * p.kv_heads * block.queries;
    results.merges = static_cast<Share*>(context.workspace->allocate(
        merges * sizeof(Share) + rows * (width * sizeof(float) + sizeof(Mass))));
    results.outs = reinterpret_cast<float*>(results.merges + merges);
    results.masses = reinterpret_cast<Mass*>(results.outs + rows * width);
  }

  Launcher launcher(context.stream);
  launcher.launch_overlapping(kernel,
                              shares * p.kv_heads + gap_blocks(query_sequences(p), block.threads),
                              block.threads, block.shared_bytes, sources..., p, plan, results);
  const int tile_rows = lesser(p.most_decode_queries * p.group, block.queries);
  launcher.launch_overlapping(kernel.siblings.merge, merges * p.kv_heads * tile_rows, width, 0, p,
                              results, tile_rows);
  const bool prefill_follows = p.max_queries > p.most_decode_queries;
  if (prefill_follows || every_sequence_has_a_tile(p)) return launcher.status();
  return then_audit(launcher.status(), kernel, p, context);
}

}  // namespace flash
