// The backward main loop. With weights P and dS = P * (dP + y), for each tile of queries:
//   S = Q K^T,  dP = dO V^T,  dV += P^T dO,  dK += dS^T Q,  dQ += dS K.
// P and dS go through shared memory, so each product is dealt to the warps in its own best shape.
#pragma once

#include "csrc/attention/core/dropout.cuh"
#include "csrc/attention/core/gradient_sums.cuh"
#include "csrc/attention/core/head_gradients.cuh"
#include "csrc/attention/core/logits.cuh"
#include "csrc/attention/core/masked_walk.h"
#include "csrc/attention/core/query_rows.cuh"
#include "csrc/attention/core/softmax.cuh"
#include "csrc/attention/sm80/backward_tiles.cuh"
#include "csrc/attention/sm80/kv_source.cuh"

namespace flash {

// The gradients that one tile of keys takes part in, computed by one block. Only with `kSlopes`
// does it have those of the slopes and the Extras.
template <typename T, typename Tiles, bool kSlopes>
class KeyTileGradients {
 public:
  FLASH_DEVICE KeyTileGradients(const BackwardParams& p, const BackwardPlan& plan, Span queries,
                                Span keys, int first_key, int first_head)
      : p_(p),
        plan_(plan),
        queries_(queries),
        keys_(keys),
        first_key_(first_key),
        first_head_(first_head) {}

  // Sums dK and dV in registers, and adds to part `dq_part` of dQ.
  template <typename AnyExtras>
  FLASH_DEVICE void run(int dq_part, const AnyExtras& extras) {
    const Walk walk =
        walk_of<Tiles::kQueries>(extras, queries_.batch, first_head_, first_key_,
                                 mask().queries_seeing(first_key_, first_key_ + key_count() - 1));
    const Range seeing = walk.places;
    if (seeing.end <= seeing.begin) return;
    const int begin = round_down(seeing.begin, Tiles::kQueries);
    const auto rows_at = [&](HeadRows place) {
      return HeadRows{step_at(extras, walk.list, place.first).first, place.first_head};
    };
    const int end_head = first_head_ + plan_.block_heads;
    const int64_t padded_start = plan_.dq.rows.first(queries_, 0);
    const auto padded_row = [&](HeadRows rows) {
      return padded_start + rows.first_head * plan_.dq.rows.head_rows() + rows.first;
    };

    const StridedKv<T, Tiles::kThreads> kv(p_, keys_, kv_head());
    kv.load_keys(Tiles::keys(), first_key_, keys_.length);
    kv.load_values(Tiles::values(), first_key_, keys_.length);
    const auto load_at = [&](int stage, HeadRows place) {
      load_queries(stage, rows_at(place), padded_row(rows_at(place)));
    };
    HeadRows place{begin, first_head_};
    load_at(0, place);

    int stage = 0;
#pragma unroll 1
    while (place.first_head < end_head) {
      const HeadRows rows = rows_at(place);
      const int tile = step_at(extras, walk.list, place.first).tile;
      HeadRows next = place.from(Tiles::kQueries);
      if (next.first >= seeing.end) next = {begin, rows.first_head + 1};
      const bool more = next.first_head < end_head;

      ptx::wait_copies<0>();
      __syncthreads();
      if (Tiles::kStages == 2 && more) load_at(stage ^ 1, next);
#pragma unroll 1
      for (int pass = 0; pass < Tiles::kQueries; pass += Tiles::kScoreRows) {
        if (Tiles::kScoreWarps * 32 < Tiles::kThreads && warp_index() >= Tiles::kScoreWarps) break;
        differentiate_scores(stage, rows, pass + ScoreGrid::row(), tile, extras);
      }
      __syncthreads();

      add_key_product(dv_, Tiles::weights(), Tiles::douts(stage));
      add_key_product(dk_, Tiles::dscores(), Tiles::queries(stage));
      if (Tiles::kStages == 1) {
        __syncthreads();
        if (more) load_at(0, next);
      }

#pragma unroll 1
      for (int pass = 0; pass < Tiles::kHeadDim; pass += Tiles::kQueryColumns) {
        const int column = pass + QueryGrid::column();
        typename QueryGrid::Part dq{};
        multiply_add<T, Tiles::kKeys>(
            dq, left_operand<Sum::kAlongRows>(Tiles::dscores(), QueryGrid::row()),
            right_operand<Sum::kDownColumns>(Tiles::keys(), column));
        Sums::add(Sums::at(plan_.dq, dq_part, padded_row(rows) + QueryGrid::row(), column), dq);
      }

      place = next;
      stage ^= Tiles::kStages - 1;
    }
    __syncthreads();
  }

  // Writes dK and dV, or this block's part of them.
  FLASH_DEVICE void store() {
    if (plan_.shares_groups()) {
      const int key = first_key_ + KeyGrid::row();
      Sums::store_part(p_, plan_, plan_.dk, keys_, first_head_, key, KeyGrid::column(), dk_);
      Sums::store_part(p_, plan_, plan_.dv, keys_, first_head_, key, KeyGrid::column(), dv_);
      return;
    }
    dk_.scale(p_.logits.natural_scale);
    store_matrix<T>(Tiles::keys(), KeyGrid::row(), KeyGrid::column(), dk_);
    store_matrix<T>(Tiles::values(), KeyGrid::row(), KeyGrid::column(), dv_);
    __syncthreads();
    const auto write = [&](typename Tiles::KeyTile tile, const View& to, int columns) {
      store_tile<Tiles::kThreads>(
          tile, StridedRows<T>{keys_.at<T>(to, first_key_, kv_head()), to.row_stride}, key_count(),
          columns);
    };
    write(Tiles::keys(), p_.dk, p_.head_dim);
    write(Tiles::values(), p_.dv, p_.value_dim);
    __syncthreads();
  }

 private:
  using Sums = GradientSums<Tiles::kHeadDim>;
  using ScoreGrid = typename Tiles::ScoreGrid;
  using KeyGrid = typename Tiles::KeyGrid;
  using QueryGrid = typename Tiles::QueryGrid;
  using Scores = typename ScoreGrid::Part;

  FLASH_DEVICE int kv_head() const { return first_head_ / p_.group; }
  FLASH_DEVICE int key_count() const { return lesser(keys_.length - first_key_, Tiles::kKeys); }
  FLASH_DEVICE Mask mask() const { return mask_of(p_, queries_.length, keys_.length); }

  // Starts copying the rows' Q, dO and terms.
  FLASH_DEVICE void load_queries(int stage, HeadRows rows, int64_t padded_row) const {
    const auto load = [&](typename Tiles::QueryTile tile, const View& from, int columns) {
      load_tile_async<Tiles::kThreads>(tile, rows.of<const T>(from, queries_),
                                       queries_.length - rows.first, columns);
    };
    load(Tiles::queries(stage), p_.q, p_.head_dim);
    load(Tiles::douts(stage), p_.dout, p_.value_dim);
    if (threadIdx.x < Tiles::kQueries / 2) {
      ptx::copy_async(Tiles::row_terms(stage) + 16 * threadIdx.x,
                      plan_.row_terms + 2 * padded_row + 4 * threadIdx.x, true);
    }
    ptx::commit_copies();
  }

  // Puts this warp's part of P and dS, from tile row `row` on, in shared memory.
  template <typename AnyExtras>
  FLASH_DEVICE void differentiate_scores(int stage, HeadRows tile_rows, int row, int mask_tile,
                                         const AnyExtras& extras) const {
    const int column = ScoreGrid::column();
    using Own = WarpExtras<T, AnyExtras, Scores>;
    Own own{extras};
    if constexpr (AnyExtras::kMasked) {
      own.bits.load(extras.mask, mask_tile, RowsAre::kQueries, tile_rows.first + row,
                    first_key_ + column);
    }
    Scores scores{};
    multiply_add<T, Tiles::kHeadDim>(scores,
                                     left_operand<Sum::kAlongRows>(Tiles::queries(stage), row),
                                     right_operand<Sum::kAlongRows>(Tiles::keys(), column));

    const auto term = [&](Term which, int i) {
      const int place = 2 * row + place_of(which, Scores::row(i));
      return ptx::load_shared_float(Tiles::row_terms(stage) + sizeof(float) * place);
    };
    float2 terms[Scores::kLaneRows];
#pragma unroll
    for (int i = 0; i < Scores::kLaneRows; ++i) {
      terms[i] = {term(Term::kX, i), term(Term::kY, i)};
    }
    Scores dscores{};
    const auto add_dweights = [&] {
      multiply_add<T, Tiles::kHeadDim>(dscores,
                                       left_operand<Sum::kAlongRows>(Tiles::douts(stage), row),
                                       right_operand<Sum::kAlongRows>(Tiles::values(), column));
    };
    const auto weigh = [&](float factor) {
      scores.for_each([&](int i, int j, float& x) {
        x = recomputed_weight(x, factor, terms[i].x);
        dscores(i, j) *= x;
      });
      store_matrix<T>(Tiles::dscores(), row, column, dscores);
    };

    const HeadRows rows = tile_rows.from(row);
    const int key = first_key_ + column;
    const bool has_extras = AnyExtras::kHasVariant || extras.has_bias() || own.bits.hides;
    if (p_.logits.plain && !p_.dropout.seeds && !has_extras &&
        !needs_mask<Scores>(mask(), rows, key)) {
      // With no branch between them, the product and the exponentials overlap.
      dscores.for_each([&](int i, int, float& x) { x = terms[i].y; });
      add_dweights();
      weigh(p_.logits.scale);
    } else {
      add_dweights();
      const DropoutMask<Scores, false> dropout(p_.dropout, queries_.batch, rows.first_head,
                                               rows.first, key);
      dropout.apply(dscores);
      dscores.for_each([&](int i, int, float& x) { x += terms[i].y; });
      const auto at = positions_of<Scores, Own>(mask(), queries_.batch, rows, key);
      if (kSlopes && (plan_.slope_sums || extras.has_gradients())) {
        static_assert(Tiles::kScoreWarps <= kMostScoreWarps, "each warp has a sum of its own");
        float* sum =
            plan_.slope_sum_of(keys_, rows.first_head, first_key_, Tiles::kKeys, warp_index());
        add_function_gradients<Features::kGeneral>(sum, scores, dscores, p_.logits, own, at,
                                                   [&](int i, int) { return term(Term::kX, i); });
      }
      make_logits<Features::kGeneral>(
          scores, p_.logits, own, at, 1,
          [&](int i, int j, float derivative) { dscores(i, j) *= derivative; });
      own.bits.apply(scores);
      apply_mask(scores, mask(), rows, key);
      weigh(kLog2E);
      dropout.apply(scores);
    }
    store_matrix<T>(Tiles::weights(), row, column, scores);
  }

  // sum += scores^T * rows
  static FLASH_DEVICE void add_key_product(typename KeyGrid::Part& sum,
                                           typename Tiles::ScoreTile scores,
                                           typename Tiles::QueryTile rows) {
    multiply_add<T, Tiles::kQueries>(sum, left_operand<Sum::kDownColumns>(scores, KeyGrid::row()),
                                     right_operand<Sum::kDownColumns>(rows, KeyGrid::column()));
  }

  const BackwardParams& p_;
  const BackwardPlan& plan_;
  const Span queries_;
  const Span keys_;
  const int first_key_;
  const int first_head_;
  typename KeyGrid::Part dk_{};
  typename KeyGrid::Part dv_{};
};

}  // namespace flash
