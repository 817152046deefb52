// The Hopper forward pass in e4m3 arithmetic, which gives bfloat16.
//
// Two things keep it accurate. Each row of each tile of weights has a scale of its own, so a large
// logit elsewhere does not push them below the range of e4m3. And each tile's product starts from
// zero and is then added in float32, since the tensor cores keep only about 14 bits of an 8-bit
// sum.
//
// The kernel is bound by the instructions that it issues, so the tensor cores also sum the weights:
// the values have eight more columns, of ones.
#pragma once

#include "csrc/attention/core/logits.cuh"
#include "csrc/paged/core/float8.cuh"
#include "csrc/paged/sm90/staging.cuh"

namespace flash::hopper {

inline constexpr int kOnes = 8;

// As ForwardTiles. With `kLate` a tile's values are multiplied during the next tile's softmax,
// which takes more registers.
template <int kDim, int kGroupCount, int kKeyCount, int kStages, bool kLate>
struct Fp8Tiles {
  static constexpr int kHeadDim = kDim;
  static constexpr int kGroups = kGroupCount;
  static constexpr int kRows = kGroups * kWarpgroupRows;
  static constexpr int kKeys = kKeyCount;
  static constexpr bool kLateValues = kLate;
  static_assert(kKeys % 64 == 0, "two warps each transpose 32 keys at a time");
  static constexpr int kQueryStages = kDim < 256 ? 2 : 1;
  static constexpr int kValueStages = kLate ? 4 : 2;

  using Block = Roles<kGroups>;
  using KeyTile = PanelTile<kKeys, kDim / 2>;
  // wgmma cannot transpose 8-bit operands, so this has a column of the values in each row.
  using ValueTile = PanelTile<kDim + kOnes, kKeys / 2>;

  struct Shared {
    typename PanelTile<kRows, kDim / 2>::Storage queries[kQueryStages];
    typename KeyTile::Storage keys[kStages], staged_values[2];
    typename ValueTile::Storage values[kValueStages];
    Ring<kQueryStages> query_ring;
    Ring<kStages> key_ring;
    Ring<2> staged_ring;
    Ring<kValueStages> value_ring;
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
  const auto source = From::origin(lane + 32 * half, 0);
  const auto target =
      To::origin(lane % 8 * 2 + (lane / 4 + lane / 8) % 2, lane / 16 * 8 + 16 * half);
  constexpr int kRuns = From::kRows / 64;
  uint32_t loaded[2][4];
  const auto load = [&](int n) {
    ptx::load_matrices<true>(loaded[n % 2], from.address(source, n % kRuns * 64, n / kRuns * 8));
  };
  load(0);
#pragma unroll
  for (int n = 0; n < kColumns / 16 * kRuns; ++n) {
    if (n + 1 < kColumns / 16 * kRuns) load(n + 1);
    const uint32_t (&x)[4] = loaded[n % 2];
    ptx::store_matrices(
        to.address(target, n / kRuns * 16, n % kRuns * 32),
        {__byte_perm(x[0], x[1], first_bytes), __byte_perm(x[0], x[1], second_bytes),
         __byte_perm(x[2], x[3], first_bytes), __byte_perm(x[2], x[3], second_bytes)});
  }
}

// One warp calls this.
template <typename Tiles>
FLASH_DEVICE void write_ones(const typename Tiles::Shared& shared) {
  using Tile = typename Tiles::ValueTile;
  constexpr uint32_t kFourOnes = 0x38383838;
#pragma unroll 1
  for (const auto& values : shared.values) {
#pragma unroll
    for (int column = 0; column < Tile::kColumns; column += kPanelColumns) {
#pragma unroll
      for (int row = Tiles::kHeadDim; row < Tile::kRows; row += 4) {
        ptx::store_shared(values.tile().base + Tile::offset(row, column) + 16 * lane_index(),
                          uint4{kFourOnes, kFourOnes, kFourOnes, kFourOnes});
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
      begin_task();
      if constexpr (Tiles::kLateValues) weigh<false>();
#pragma unroll 1
      while (turn_ != end_turn_) {
        weigh<Tiles::kLateValues>();
        if constexpr (!Tiles::kLateValues) add_values();
      }
      if (Tiles::kQueryStages > 1) shared_.query_ring.release(task_turn_ - 1);
      if constexpr (Tiles::kLateValues) add_values();
      const float scale = p_.output_scale(task_.queries.batch, task_.kv_head);
      TaskResults<Bf16>(p_, task_, warp_, softmax_, scale, sums_).store(p_, out_);
      __syncwarp();  // Lets ptxas prove that the loop is convergent.
    }
    turns().end();
  }

 private:
  using Scores = Accumulator<16, Tiles::kKeys>;
  using Weights = HeldOperand<Tiles::kKeys / 2>;
  static constexpr int kTopExponent = 8;  // e4m3 ends at 448.
  static constexpr int kPartColumns = lesser(Tiles::kHeadDim, Tiles::kGroups == 3 ? 64 : 128);
  static constexpr int kLastColumn = Tiles::kHeadDim - kPartColumns;
  static_assert(!Tiles::kLateValues || kLastColumn == 0, "only one part can wait");

  // The product of the weights with the values from `kColumn` on.
  template <int kColumn>
  using Part = Accumulator<16, kPartColumns + (kColumn == kLastColumn ? kOnes : 0)>;

  // One warpgroup at a time makes its weights, while the others have the tensor cores.
  FLASH_DEVICE auto turns() const { return Turns<Tiles::kGroups>{warp_ / 4}; }
  FLASH_DEVICE Mask mask() const { return mask_of(p_, task_.queries.length, task_.keys.length); }

  FLASH_DEVICE void begin_task() {
    descale_ = p_.score_descale(task_.queries.batch, task_.kv_head);
    const int query = task_.rows(warp_).first;
    const Range seen = mask().keys_seen_by_all(query, query + 15);
    plain_key_ = seen.begin;
    plain_keys_ =
        only_scales(p_.logits, descale_) ? greater(seen.length() + 1 - Tiles::kKeys, 0) : 0;
    key_ = task_.first_key;
    end_turn_ = turn_ + task_.steps;
    out_ = {};
    softmax_ = {};
    sums_[0] = sums_[1] = 0;
    shared_.query_ring.wait_until_full(task_turn_ - 1);
  }

  // Makes the weights of a tile. With `kWithValues`, also adds the values of the tile before it.
  template <bool kWithValues>
  FLASH_DEVICE void weigh() {
    const auto queries = shared_.queries[shared_.query_ring.stage(task_turn_ - 1)].tile();
    const auto keys = shared_.keys[shared_.key_ring.stage(turn_)].tile();
    Scores scores;
    Part<0> part;
    shared_.key_ring.wait_until_full(turn_);
    start_product<E4m3, Product::kAssign, Tiles::kHeadDim / 2>(
        scores, panel_operand<Sum::kAlongRows>(queries, warp_ / 4 * kWarpgroupRows),
        panel_operand<Sum::kAlongRows>(keys, 0));
    if constexpr (kWithValues) start_part<0>(part);
    turns().wait();
    finish_products<kWithValues>(scores);
    shared_.key_ring.release(turn_);
    if (Tiles::kQueryStages == 1 && turn_ + 1 == end_turn_)
      shared_.query_ring.release(task_turn_ - 1);

    float factor = p_.logits.scale * descale_;
    if (static_cast<uint32_t>(key_ - plain_key_) >= plain_keys_) {
      factor = mask_scores<Features::kGeneral>(scores, p_.logits, mask(), task_.queries.batch,
                                               task_.rows(warp_), key_, descale_);
    }
    const auto shrink_row = [&](int i, float by) {
      out_.scale_row(i, by);
      sums_[i] *= by;
      if constexpr (kWithValues) scales_[i] *= by;
    };
    softmax_.template update_scaled<kTopExponent>(scores, factor, scales_, shrink_row, [&] {
      pin(scores);
      turns().pass();
      if constexpr (kWithValues) add_part<0, 0>(part);
    });
    weights_ = rounded(scores);
    // Only the log-sum-exp needs the sum of the weights as they were before their rounding.
    if (p_.lse.data) softmax_.add_scaled(scores, scales_);
    key_ += Tiles::kKeys;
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
    Part<0> part;
    start_part<0>(part);
    add_parts<0>(part);
  }

  // A narrow part is added while the next one is multiplied. Two wide ones do not fit the
  // registers.
  template <int kColumn>
  FLASH_DEVICE void add_parts(Part<kColumn>& running) {
    if constexpr (kColumn < kLastColumn) {
      constexpr bool kOverlap = kPartColumns < 128;
      Part<kColumn + kPartColumns> next;
      if (kOverlap) start_part<kColumn + kPartColumns>(next);
      add_part<kColumn, kOverlap>(running);
      pin(out_);
      if (!kOverlap) start_part<kColumn + kPartColumns>(next);
      add_parts<kColumn + kPartColumns>(next);
    } else {
      add_part<kColumn, 0>(running);
      pin(out_);
    }
  }

  template <int kColumn>
  FLASH_DEVICE void start_part(Part<kColumn>& part) const {
    if (kColumn == 0) shared_.value_ring.wait_until_full(turn_ - 1);
    const auto values = shared_.values[shared_.value_ring.stage(turn_ - 1)].tile();
    start_product<E4m3, Product::kAssign, Tiles::kKeys / 2>(
        part, weights_, panel_operand<Sum::kAlongRows>(values, kColumn));
  }

  template <int kColumn, int kPending>
  FLASH_DEVICE void add_part(Part<kColumn>& part) {
    finish_products<kPending>(part);
    if (kColumn == kLastColumn) shared_.value_ring.release(turn_ - 1);
    part.for_each([&](int i, int j, float x) {
      if (j > kPartColumns / 4) return;
      float& sum = j < kPartColumns / 4 ? out_(i, kColumn / 4 + j) : sums_[i];
      sum = fmaf(x, scales_[i], sum);
    });
  }

  const Params& p_;
  Shared& shared_;
  const int warp_;
  uint32_t task_turn_ = 0;
  uint32_t turn_ = 0;

  ForwardTask task_;
  uint32_t end_turn_;
  int key_;
  // A tile needs neither a mask nor other logits if it starts at one of these keys.
  int plain_key_;
  uint32_t plain_keys_;
  float descale_;
  OnlineSoftmax<16> softmax_;
  float sums_[Scores::kLaneRows];  // Of the rounded weights.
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
        shared.query_ring.init(TileLoader::kArrivals, Block::kComputeWarps);
        shared.key_ring.init(TileLoader::kArrivals, Block::kComputeWarps);
        shared.staged_ring.init(TileLoader::kArrivals, 2 * 32);
        shared.value_ring.init(2 * 32, Block::kComputeWarps);
      },
      [&] { draw_forward_tasks<Tiles, Features::kGeneral>(sources.k, p, tickets, shared.tasks); },
      [&](int index, TileLoader loader) {
        if (index == 0) {
          load_all_tiles<Tiles::kKeys>(loader, sources, shared.tasks,
                                       stages(shared.queries, shared.query_ring),
                                       stages(shared.keys, shared.key_ring), staged);
        } else {
          if (index == 1) write_ones<Tiles>(shared);
          convert_tiles(
              shared.tasks, staged, stages(shared.values, shared.value_ring),
              [&](auto from, auto to) { transpose_values<Tiles::kHeadDim>(from, to, index - 1); });
        }
      },
      [&](int warp) { Fp8Warp<Tiles>(p, shared, warp).run(); });
}

}  // namespace flash::hopper
