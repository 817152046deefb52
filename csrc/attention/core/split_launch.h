// Plans and launches a split-KV pass of either back end.
#pragma once

#include "csrc/attention/core/append_plan.h"
#include "csrc/attention/core/audit_launch.h"
#include "csrc/attention/core/gaps.h"
#include "csrc/attention/core/geometry.h"
#include "csrc/attention/core/partials.h"
#include "csrc/attention/core/schedule.h"
#include "csrc/attention/core/split_count.h"
#include "csrc/common/launch_context.h"
#include "csrc/common/launcher.h"

namespace flash {

// Split-KV is the faster family when a group's queries fit one small tile, or when there are long
// keys and too few tiles of queries to fill the card.
inline bool prefers_split_kv(const Params& p, bool cached, int multiprocessors) {
  constexpr int kFewRows = 64;
  constexpr int kManyKeys = 1024;
  const bool few_rows = p.max_queries * p.group <= kFewRows;
  // With seqused_q, max_queries is not the sequence's own length.
  if (p.batch_invariant) return cached && (few_rows || p.seqused_q);
  // With one tile of keys and one head to it, there is nothing to split and nothing to share.
  if (!cached && p.group == 1 && p.max_keys <= kFewRows) return false;
  const int64_t tiles = int64_t{p.batch} * p.heads * ceil_div(p.max_queries, kFewRows);
  return few_rows || (tiles <= multiprocessors && p.max_keys >= kManyKeys);
}

// `sources` are the main kernel's first arguments.
template <typename Kernel, typename... Sources>
cudaError_t launch_splits(const Kernel& kernel, const Geometry& block, const Params& p,
                          const LaunchContext& context, const Sources&... sources) {
  const int tiles = ceil_div(p.max_queries * p.group, block.queries);
  const int64_t blocks = int64_t{p.batch} * p.kv_heads * tiles;
  const int keys = most_keys_seen(p, p.max_queries);
  const int slots = context.multiprocessors * block.resident_blocks;
  const int splits = blocks == 0               ? 1
                     : has_invariant_splits(p) ? invariant_splits(keys)
                     : p.splits > 0            ? p.splits
                                               : choose_splits(blocks, slots, keys);
  const TileSchedule schedule(p.batch, p.kv_heads, tiles * splits, kv_bytes(p),
                              p.window_right == 0 && tiles > 1);

  const int width = output_width(block.head_dim);
  Partials partials{splits, nullptr, nullptr};
  const int64_t merged_rows = splits > 1 ? int64_t{p.batch} * p.max_queries * p.heads : 0;
  if (splits > 1) {
    const int64_t rows = merged_rows * splits;
    partials.outs = static_cast<float*>(
        context.workspace->allocate(rows * (width * sizeof(float) + sizeof(Mass))));
    partials.masses = reinterpret_cast<Mass*>(partials.outs + rows * width);
  }

  Launcher launcher(context.stream);
  launcher.launch(kernel.siblings.append, append_blocks(p), kAppendThreads, 0, p);
  launcher.launch_overlapping(kernel,
                              schedule.blocks() + gap_blocks(query_sequences(p), block.threads),
                              block.threads, block.shared_bytes, sources..., p, schedule, partials);
  launcher.launch_overlapping(kernel.siblings.merge, merged_rows, width, 0, p, partials);
  if (every_sequence_has_a_tile(p)) return launcher.status();
  return then_audit(launcher.status(), kernel, p, context);
}

}  // namespace flash
