// The Hopper forward pass in e4m3 arithmetic, which gives bfloat16.
//
// Two things keep it accurate. Each row of each tile of weights has a scale of its own, so a large
// logit elsewhere does not push them below the range of e4m3. And each tile's product starts from
// zero and is then added in float32, since the tensor cores keep only about 14 bits of an 8-bit
// sum.
#pragma once

#include "csrc/attention/core/logits.cuh"
#include "csrc/paged/core/float8.cuh"
#include "csrc/paged/sm90/staging.cuh"

namespace flash::hopper {

// As ForwardTiles. With `kLate` a tile's values are multiplied during the next tile's softmax,
// which takes more registers.
template <int kDim, int kGroupCount, int kKeyCount, int kStages, bool kTurns, bool kLate>
struct Fp8Tiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kGroups = kGroupCount;
  static constexpr int kRows = kGroups * kWarpgroupRows;
  static constexpr int kKeys = kKeyCount;
  static constexpr bool kTakeTurns = kTurns;
  static constexpr bool kLateValues = kLate;
  static_assert(kKeys % 32 == 0, "a product sums over 32 keys at a time");

  using Block = Roles<kGroups, (kDim < 256)>;
  using KeyTile = PanelTile<kKeys, kDim / 2>;

  struct Shared {
    typename PanelTile<kRows, kDim / 2>::Storage queries[kDim < 256 ? 2 : 1];
    typename KeyTile::Storage keys[kStages], staged_values[2];
    // wgmma cannot transpose 8-bit operands, so these have a column of the values in each row.
    typename PanelTile<kDim, kKeys / 2>::Storage values[2 + kLate];
    Ring<sizeof(queries) / sizeof(queries[0])> query_ring;
    Ring<kStages> key_ring;
    Ring<2> staged_ring;
    Ring<2 + kLate> value_ring;
    TaskQueue<ForwardTask> tasks;
    Block block;
  };
  static_assert(sizeof(Shared) <= kMostSharedBytes, "the tiles must fit sm_90");
};

// Of each 16 keys, a lane holds the weights of 2t, 2t + 1, 2t + 8 and 2t + 9, and gives them to the
// product as its four neighbouring ones. A transposed ldmatrix leaves the values in that order too.
// Two warps share a tile, and `half` is 0 or 1.
template <int kColumns, typename From, typename To>
FLASH_DEVICE void transpose_values(From from, To to, int half) {
  // A matrix of the result has four even columns and four odd ones, which lie in different banks.
  const int lane = lane_index();
  const uint32_t first_bytes = lane < 16 ? 0x6420 : 0x7531, second_bytes = first_bytes ^ 0x1111;
  const auto source = From::origin(lane, 0);
  const auto target = To::origin(lane % 8 * 2 + (lane / 4 + lane / 8) % 2, lane / 16 * 8);
#pragma unroll 1
  for (int column = 16 * half; column < kColumns; column += 32) {
#pragma unroll
    for (int key = 0; key < From::kRows; key += 64) {
      constexpr int kLoads = 2;
      uint32_t loaded[kLoads][4];
#pragma unroll
      for (int i = 0; i < kLoads && key + 32 * i < From::kRows; ++i) {
        ptx::load_matrices<true>(loaded[i], from.address(source, key + 32 * i, column / 2));
      }
#pragma unroll
      for (int i = 0; i < kLoads && key + 32 * i < From::kRows; ++i) {
        const uint32_t (&x)[4] = loaded[i];
        ptx::store_matrices(
            to.address(target, column, key / 2 + 16 * i),
            {__byte_perm(x[0], x[1], first_bytes), __byte_perm(x[0], x[1], second_bytes),
             __byte_perm(x[2], x[3], first_bytes), __byte_perm(x[2], x[3], second_bytes)});
      }
    }
  }
}

// The first takes the lowest byte.
FLASH_DEVICE uint32_t pack_e4m3(float a, float b, float c, float d) {
  uint32_t word;
  asm("{ .reg .b16 low, high;"
      "  cvt.rn.satfinite.e4m3x2.f32 low, %2, %1; cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;"
      "  mov.b32 %0, {low, high}; }"
      : "=r"(word)
      : "f"(a), "f"(b), "f"(c), "f"(d));
  return word;
}

// One computing warp, through all the tasks of its block.
template <typename Tiles>
class Fp8Warp {
 public:
  using Shared = typename Tiles::Shared;

  FLASH_DEVICE Fp8Warp(const Params& p, Shared& shared, int warp)
      : p_(p), shared_(shared), warp_(warp) {}

  FLASH_DEVICE void run() {
    clear_gaps<typename Tiles::Block>(p_, warp_);
    turns().begin();
#pragma unroll 1
    while (shared_.tasks.take(task_, task_turn_)) {
      const int batch = task_.queries.batch;
      const float descale = p_.score_descale(batch, task_.kv_head);
      out_ = {};
      softmax_ = {};
      shared_.query_ring.wait_until_full(task_turn_ - 1);
      if constexpr (Tiles::kLateValues) weigh<false>(0, descale);
#pragma unroll 1
      for (int index = Tiles::kLateValues; index < task_.steps; ++index) {
        weigh<Tiles::kLateValues>(index, descale);
        if constexpr (!Tiles::kLateValues) add_values();
      }
      if constexpr (Tiles::kLateValues) add_values();
      TaskResults<Bf16>(p_, task_, warp_, softmax_, p_.output_scale(batch, task_.kv_head))
          .store(p_, out_);
      __syncwarp();  // Lets ptxas prove that the loop is convergent.
    }
    turns().end();
  }

 private:
  using Scores = Accumulator<16, Tiles::kKeys>;
  using Weights = HeldOperand<Tiles::kKeys / 2>;
  static constexpr int kTopExponent = 8;  // e4m3 ends at 448.
  static constexpr int kPartColumns = lesser(Tiles::kHeadDim, Tiles::kGroups == 2 ? 128 : 64);

  using Part = Accumulator<16, kPartColumns>;
  static_assert(!Tiles::kLateValues || kPartColumns == Tiles::kHeadDim, "only one part can wait");

  FLASH_DEVICE auto turns() const { return Turns<Tiles::kGroups, Tiles::kTakeTurns>{warp_ / 4}; }

  // Makes the weights of a tile. With `kWithValues`, also adds the values of the tile before it.
  template <bool kWithValues>
  FLASH_DEVICE void weigh(int index, float descale) {
    const auto queries = shared_.queries[shared_.query_ring.stage(task_turn_ - 1)].tile();
    const auto keys = shared_.keys[shared_.key_ring.stage(turn_)].tile();
    Scores scores;
    Part part;
    shared_.key_ring.wait_until_full(turn_);
    turns().wait();
    start_product<E4m3, Product::kAssign, Tiles::kHeadDim / 2>(
        scores, panel_operand<Sum::kAlongRows>(queries, warp_ / 4 * kWarpgroupRows),
        panel_operand<Sum::kAlongRows>(keys, 0));
    if constexpr (kWithValues) start_part(part, 0);
    turns().pass();
    shared_.value_ring.wait_until_full(turn_);
    finish_products<kWithValues>(scores);
    shared_.key_ring.release(turn_);
    if (index == task_.steps - 1) shared_.query_ring.release(task_turn_ - 1);

    const Mask mask = mask_of(p_, task_.queries.length, task_.keys.length);
    const float factor = mask_scores<Features::kGeneral>(
        scores, p_.logits, mask, task_.queries.batch, task_.rows(warp_),
        task_.first_key + index * Tiles::kKeys, descale);
    const auto shrink_row = [&](int i, float by) {
      out_.scale_row(i, by);
      if constexpr (kWithValues) scales_[i] *= by;
    };
    softmax_.template update_scaled<kTopExponent>(scores, factor, scales_, shrink_row, [&] {
      if constexpr (kWithValues) add_part(part, 0);
    });
    weights_ = rounded(scores);
    ++turn_;
  }

  static FLASH_DEVICE Weights rounded(const Scores& scores) {
    Weights weights;
#pragma unroll
    for (int k = 0; k < Tiles::kKeys / 32; ++k) {
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        const int i = part % 2, j = 8 * k + part / 2 * 4;
        weights.blocks[k][part] =
            pack_e4m3(scores(i, j), scores(i, j + 1), scores(i, j + 2), scores(i, j + 3));
      }
    }
    weights.pin();
    return weights;
  }

  // Of the last tile that was weighed.
  FLASH_DEVICE void add_values() {
#pragma unroll
    for (int column = 0; column < Tiles::kHeadDim; column += kPartColumns) {
      Part part;
      start_part(part, column);
      add_part(part, column);
      pin(out_);
    }
  }

  FLASH_DEVICE void start_part(Part& part, int column) const {
    const auto values = shared_.values[shared_.value_ring.stage(turn_ - 1)].tile();
    start_product<E4m3, Product::kAssign, Tiles::kKeys / 2>(
        part, weights_, panel_operand<Sum::kAlongRows>(values, column));
  }

  FLASH_DEVICE void add_part(Part& part, int column) {
    finish_products<0>(part);
    if (column + kPartColumns == Tiles::kHeadDim) shared_.value_ring.release(turn_ - 1);
    part.for_each([&](int i, int j, float x) {
      float& sum = out_(i, column / 4 + j);
      sum = fmaf(x, scales_[i], sum);
    });
  }

  const Params& p_;
  Shared& shared_;
  const int warp_;
  uint32_t task_turn_ = 0;
  uint32_t turn_ = 0;

  ForwardTask task_;
  OnlineSoftmax<16> softmax_;
  Weights weights_;
  float scales_[Scores::kLaneRows];
  Accumulator<16, Tiles::kHeadDim> out_;
};

template <typename Tiles>
FLASH_DEVICE void run_fp8_block(const ForwardSources<PageSource>& sources, const PagedParams& p,
                                const Tickets& tickets) {
  using Block = typename Tiles::Block;
  auto& shared = ptx::dynamic_shared<typename Tiles::Shared>();
  const auto staged = stages(shared.staged_values, shared.staged_ring);
  shared.block.run(
      [&] {
        shared.tasks.init(Block::kTaskReaders);
        shared.query_ring.init(1, Block::kComputeWarps);
        shared.key_ring.init(1, Block::kComputeWarps);
        shared.staged_ring.init(1, 2 * 32);
        shared.value_ring.init(2 * 32, Block::kComputeWarps);
      },
      [&] { draw_forward_tasks<Tiles, Features::kGeneral>(sources.k, p, tickets, shared.tasks); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_all_tiles<Tiles::kKeys>(loader, sources, shared.tasks,
                                       stages(shared.queries, shared.query_ring),
                                       stages(shared.keys, shared.key_ring), staged);
        } else {
          convert_tiles(
              shared.tasks, staged, stages(shared.values, shared.value_ring),
              [&](auto from, auto to) { transpose_values<Tiles::kHeadDim>(from, to, index - 1); });
        }
      },
      [&](int warp) { Fp8Warp<Tiles>(p, shared, warp).run(); });
}

}  // namespace flash::hopper
