// Attention to latent keys, whose first 512 columns are the values, so that one copy of a tile
// serves both products. The output fills the registers of two warpgroups. The first computes the
// weights and hands them to the second, and each multiplies them by half of the values.
#pragma once

#include "csrc/attention/core/group_tile.cuh"
#include "csrc/attention/core/logits.cuh"
#include "csrc/attention/core/softmax.cuh"
#include "csrc/attention/sm90/roles.cuh"

namespace flash::hopper {

struct LatentShared {
  using Block = Roles<2>;
  using Tile = PanelTile<kLatentRows, kMaxLatentDim>;
  static constexpr int kStages = 2;

  Tile::Storage queries, keys[kStages];
  PanelTile<kLatentRows, kLatentRows>::Storage weights;
  float2 row_factors[kWarpgroupThreads];  // What each thread's two rows of the output shrink by.
  Ring<kStages> ring;
  Ring<1> handover;  // Of `weights` and `row_factors`. Every thread arrives for itself.
  Block block;
};
static_assert(sizeof(LatentShared) <= kMostSharedBytes, "the tiles must fit sm_90");

// One computing warp.
template <typename T>
class LatentWarp {
 public:
  FLASH_DEVICE LatentWarp(const Params& p, LatentShared& shared, const GroupTile& tile, int warp)
      : p_(p), shared_(shared), tile_(tile), warp_(warp) {}

  // `results()` returns the tile's SplitResults.
  template <typename Results>
  FLASH_DEVICE void run(int first_key, int steps, Results results) {
    Mass masses[Output::kLaneRows] = {};
    warp_ < 4 ? lead(first_key, steps, masses) : follow(steps);
    const int row_count = tile_.row_count - first_row();
    if (tile_.splits > 1) return store_split(results(), rows(), row_count, column(), out_, masses);

    View out = p_.out;
    out.data = static_cast<T*>(out.data) + column();
    store_rows<T>(rows().template of<T>(out, tile_.queries), row_count, p_.value_dim - column(),
                  out_);
#pragma unroll
    for (int i = 0; i < Output::kLaneRows; ++i) {
      if (p_.lse.data && Output::row(i) < row_count && column() + Output::first_column() == 0) {
        *rows().template of<float>(p_.lse, tile_.queries).at(Output::row(i), 0) =
            log_sum_exp(masses[i]);
      }
    }
  }

 private:
  using Scores = Accumulator<16, kLatentRows>;
  using Output = Accumulator<16, kMostOutputColumns>;

  FLASH_DEVICE int first_row() const { return 16 * (warp_ % 4); }
  FLASH_DEVICE int column() const { return warp_ / 4 * kMostOutputColumns; }
  FLASH_DEVICE GroupRows rows() const { return tile_.rows.from(first_row()); }
  FLASH_DEVICE float2& row_factors() const {
    return shared_.row_factors[threadIdx.x % kWarpgroupThreads];
  }
  FLASH_DEVICE auto keys(int step) const { return shared_.keys[shared_.ring.stage(step)].tile(); }

  FLASH_DEVICE void lead(int first_key, int steps, Mass (&masses)[Output::kLaneRows]) {
    const int batch = tile_.queries.batch;
    load_queries();
    const float descale = p_.score_descale(batch, tile_.kv_head);
    OnlineSoftmax<16> softmax;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      Scores scores;
      shared_.ring.wait_until_full(step);
      start_product<T, Product::kAssign, kMaxLatentDim>(
          scores, panel_operand<Sum::kAlongRows>(shared_.queries.tile(), 0),
          panel_operand<Sum::kAlongRows>(keys(step), 0));
      finish_products<0>(scores);
      const float factor =
          mask_scores<Features::kGeneral>(scores, p_.logits, tile_.mask(p_), batch, rows(),
                                          first_key + step * kLatentRows, descale);
      float2 shrink{1, 1};
      softmax.update(scores, factor, [&](int i, float by) { (i ? shrink.y : shrink.x) = by; });

      shared_.handover.wait_until_free(step);
      store_matrix<T>(shared_.weights.tile(), first_row(), 0, scores);
      row_factors() = shrink;
      ptx::fence_async_proxy();
      ptx::arrive(shared_.handover.full_barrier(step));

      HeldOperand<kLatentRows> weights;
      weights.template round<T>(scores);
      add_values(step, shrink, weights);
    }

    float normalisers[Output::kLaneRows];
#pragma unroll
    for (int i = 0; i < Output::kLaneRows; ++i) {
      const float sink =
          tile_.split == 0 ? p_.sink(batch, rows().head(Output::row(i))) : -kInfinity;
      const RowTotal total = softmax.total(i, sink);
      normalisers[i] = total.normaliser * p_.output_scale(batch, tile_.kv_head);
      masses[i] = total.mass;
    }
    shared_.handover.wait_until_free(steps);
    row_factors() = {normalisers[0], normalisers[1]};
    ptx::arrive(shared_.handover.full_barrier(steps));
    scale_rows({normalisers[0], normalisers[1]});
  }

  FLASH_DEVICE void follow(int steps) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const float2 shrink = take_factors(step);
      shared_.ring.wait_until_full(step);
      add_values(step, shrink, panel_operand<Sum::kAlongRows>(shared_.weights.tile(), 0));
      shared_.handover.release_thread(step);
    }
    scale_rows(take_factors(steps));
  }

  FLASH_DEVICE void load_queries() const {
    load_tile_async<kWarpgroupThreads>(shared_.queries.tile(),
                                       tile_.rows.template of<const T>(p_.q, tile_.queries),
                                       tile_.row_count, p_.head_dim);
    ptx::commit_copies();
    ptx::wait_copies<0>();
    ptx::fence_async_proxy();
    ptx::sync_named(1, kWarpgroupThreads);
  }

  FLASH_DEVICE float2 take_factors(int step) const {
    shared_.handover.wait_until_full(step);
    return row_factors();
  }

  FLASH_DEVICE void scale_rows(float2 factors) {
    out_.scale_row(0, factors.x);
    out_.scale_row(1, factors.y);
  }

  template <typename Weights>
  FLASH_DEVICE void add_values(int step, float2 shrink, const Weights& weights) {
    if (__any_sync(ptx::kWholeWarp, shrink.x != 1 || shrink.y != 1)) scale_rows(shrink);
    start_product<T, Product::kAdd, kLatentRows>(
        out_, weights, panel_operand<Sum::kDownColumns>(keys(step), column()));
    finish_products<0>(out_);
    shared_.ring.release(step);
  }

  const Params& p_;
  LatentShared& shared_;
  const GroupTile tile_;
  const int warp_;
  Output out_{};
};

template <typename T, typename Source, typename Results>
FLASH_DEVICE void attend_latent(const Source& source, const Params& p, const GroupTile& tile,
                                Results results) {
  auto& shared = ptx::dynamic_shared<LatentShared>();
  const Range keys = tile.own_keys(p, kLatentRows, source.row_alignment());
  const int steps = ceil_div(keys.length(), kLatentRows);
  shared.block.run(
      [&] {
        shared.ring.init(TileLoader::kArrivals, LatentShared::Block::kComputeWarps);
        shared.handover.init(kWarpgroupThreads, kWarpgroupThreads);
      },
      [] {},
      [&](int index, TileLoader loader) {
        if (index >= LatentShared::kStages) return;
#pragma unroll 1
        for (int step = index; step < steps; step += LatentShared::kStages) {
          loader.load(shared.keys, shared.ring, step, source, tile.keys,
                      keys.begin + step * kLatentRows, tile.kv_head);
        }
      },
      [&](int warp) { LatentWarp<T>(p, shared, tile, warp).run(keys.begin, steps, results); });
}

}  // namespace flash::hopper
