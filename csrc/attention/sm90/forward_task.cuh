// A task of a Hopper forward pass: how it is drawn, and how its results are written.
#pragma once

#include "csrc/attention/core/audit.cuh"
#include "csrc/attention/core/dropout.h"
#include "csrc/attention/core/gaps.cuh"
#include "csrc/attention/core/masked_walk.h"
#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/softmax.cuh"
#include "csrc/attention/sm90/roles.cuh"
#include "csrc/attention/sm90/task_queue.cuh"

namespace flash::hopper {

// One tile of queries of one head.
struct ForwardTask {
  Span queries, keys;
  int head, kv_head;
  int first_query;
  int end_query;  // The tile's rows from here on are computed, but not stored.
  int first_key;  // A place of `list`.
  int steps;      // Tiles of keys. At least one, which the mask may hide completely.
  int list;

  FLASH_DEVICE HeadRows rows(int warp) const { return {first_query + 16 * warp, head}; }
};

// The counters of kCountedStreams.
struct StreamCounter {
  uint32_t tickets, ended_blocks;
};
static __device__ StreamCounter stream_counters[kCountedStreams];

template <typename Tiles, Features kFeatures, typename KvSource, typename AnyExtras = NoExtras>
FLASH_DEVICE void draw_forward_tasks(const KvSource& source, const typename KvSource::Problem& p,
                                     const Tickets& tickets, TaskQueue<ForwardTask>& tasks,
                                     const AnyExtras& extras = {}) {
  uint32_t turn = 0;
  const auto tiles_of = [&](int batch) {
    return ceil_div(prefill_span(p, batch).length, Tiles::kRows);
  };
  const auto own = [&] { return stream_counters + tickets.stream; };
  uint32_t* const counter = tickets.stream < 0 ? tickets.counters : &own()->tickets;
  for_each_ticket(tickets, counter, tiles_of, [&](Work work) {
    work = arranged(extras, work);
    const Span queries = prefill_span(p, work.batch);
    const auto [first, end] =
        query_tile(extras, work, queries.length, Tiles::kRows, kWarpgroupRows);
    if (end <= first) return;
    const Span keys = key_span(p, work.batch);
    const auto [list, seen] = walk_of<Tiles::kKeys>(
        extras, work.batch, work.head, first,
        mask_of<kFeatures>(p, queries.length, keys.length).keys_seen(first, end - 1));
    int first_key = seen.begin & -source.row_alignment();
    if constexpr (kFeatures == Features::kDropout) first_key = align_for_dropout(p, first_key);
    const int steps = greater(ceil_div(seen.end - first_key, Tiles::kKeys), 1);
    if constexpr (AnyExtras::kMasked) {
      if (has_lists(extras) && seen.length() == 0) first_key = extras.lists.hidden_place();
    }
    tasks.publish(
        {queries, keys, work.head, work.head / p.group, first, end, first_key, steps, list}, turn,
        tickets.ahead);
  });
  tasks.close(turn);
  if (tickets.stream >= 0 && lane_index() == 0) {
    const uint32_t others = gridDim.x - 1;
    __threadfence();
    if (atomicInc(&own()->ended_blocks, others) == others) own()->tickets = 0;
  }
}

// The computing warps call this first, since they have nothing else to do until tiles arrive.
template <typename Block>
FLASH_DEVICE void clear_gaps(const Params& p, int warp) {
  constexpr uint32_t kWarps = Block::kComputeWarps;
  GapClearer{blockIdx.x * kWarps + warp, gridDim.x * kWarps}.clear_output(p);
  __syncwarp();
}

// Ends one warp's softmax, and keeps what it takes to write its output later.
template <typename T>
class TaskResults {
 public:
  // Writes the log-sum-exp, if it is wanted. The output is multiplied by `scale`, and divided by
  // `sums` if the rows' weights were summed apart from `softmax`.
  FLASH_DEVICE TaskResults(const Params& p, const ForwardTask& task, int warp,
                           const OnlineSoftmax<16>& softmax, float scale,
                           const float* sums = nullptr)
      : out_(task.rows(warp).of<T>(p.out, task.queries)),
        rows_(task.end_query - task.rows(warp).first) {
    using Layout = Accumulator<16, 16>;
    const float sink = p.sink(task.queries.batch, task.head);
#pragma unroll
    for (int i = 0; i < Layout::kLaneRows; ++i) {
      const RowTotal total = softmax.total(i, sink);
      normalisers_[i] = (sums ? softmax.total(i, sink, sums[i]) : total).normaliser * scale;
      if (p.lse.data && Layout::row(i) < rows_ && Layout::first_column() == 0) {
        *task.rows(warp).of<float>(p.lse, task.queries).at(Layout::row(i), 0) =
            log_sum_exp(total.mass);
      }
    }
  }

  template <typename Output>
  FLASH_DEVICE void store(const Params& p, Output& out) const {
#pragma unroll
    for (int i = 0; i < Output::kLaneRows; ++i) out.scale_row(i, normalisers_[i]);
    store_rows<T>(out_, rows_, p.value_dim, out);
  }

 private:
  StridedRows<T> out_;
  int rows_;
  float normalisers_[2];
};

}  // namespace flash::hopper
