// How the backward pass is dealt to blocks, and the temporary memory that this takes.
#pragma once

#include "csrc/attention/core/schedule.h"
#include "csrc/attention/core/sequence.h"

namespace flash {

// Each block of the kernels before and after the main loop takes one tile of padded rows.
inline constexpr int kPrepareThreads = 256;
inline constexpr int kRoundThreads = 256;
inline constexpr int kHeadThreads = 512;  // Of the kernel that gives a block to each head.

// No main loop has more warps that compute.
inline constexpr int kMostScoreWarps = 8;

// The most times that a main loop goes over all the tiles of keys.
inline constexpr int kMostSweeps = 2;

// Numbers the rows of all sequences and heads so that each sequence has whole tiles to itself.
// Kernels can then read and write whole tiles unchecked.
struct PaddedRows {
  struct Tile {
    Span span;
    int head;
    int first_row;
  };

  PackedTiles packed;
  const int32_t* used;
  int heads;
  int tiles;  // Of each sequence, if they are not packed.
  int64_t head_tiles;

  PaddedRows(const Sequences& sequences, int tile_rows, int heads)
      : packed{sequences.bounds, sequences.count, sequences.rows, tile_rows},
        used(sequences.used),
        heads(heads),
        tiles(ceil_div(sequences.rows, tile_rows)),
        head_tiles(sequences.bounds ? packed.count() : int64_t{sequences.count} * tiles) {}

  FLASH_HOST_DEVICE int tile_rows() const { return packed.tile_rows; }
  FLASH_HOST_DEVICE int64_t head_rows() const { return head_tiles * tile_rows(); }
  FLASH_HOST_DEVICE int64_t count() const { return head_rows() * heads; }

  FLASH_HOST_DEVICE int64_t first(Span span, int head) const {
    const int64_t before =
        packed.cu_seqlens ? packed.first(span.batch, span.start) : int64_t{span.batch} * tiles;
    return (head * head_tiles + before) * tile_rows();
  }

  // For kernels that give one block to each tile of each head.
  FLASH_HOST_DEVICE int64_t blocks() const { return packed.batch > 0 ? head_tiles * heads : 0; }

  // The last tiles come first. The main loop goes the other way, so each of the three kernels
  // starts with what the one before it left in the L2 cache.
  FLASH_HOST_DEVICE Tile tile_of(uint32_t block) const {
    block = blocks() - 1 - block;
    const int number = block / heads;
    const int head = block % heads;
    const Work work = packed.cu_seqlens ? packed.locate(number, head)
                                        : Work{number / tiles, head, number % tiles};
    return {Sequences{packed.cu_seqlens, used, packed.batch, packed.rows}.span(work.batch), head,
            lesser(work.tile, tiles) * tile_rows()};
  }
};

// `parts` float matrices, whose sum is a gradient. gradient_sums.cuh has their layout.
struct GradientParts {
  PaddedRows rows;
  int parts;
  float* data;
};

// Each query has the two terms of backward_prepare.cuh. Sixteen queries have their x and then their
// y together, in an order that lets a lane read those of four columns of an Accumulator at once.
enum class Term { kX, kY };

template <typename Row>
FLASH_HOST_DEVICE constexpr Row place_of(Term term, Row row) {
  return (row & -16) * 2 + (term == Term::kY ? 16 : 0) + (row & 6) * 2 + (row & 8) / 4 + (row & 1);
}

// A block takes one tile of keys through `block_heads` query heads of its group.
//
// Blocks add to the sums of dQ atomically. Other kernels clear those before and round them after,
// which on short sequences takes as long as the main loop. With `relays`, it does both itself: of
// the tiles of keys that add to a tile of dQ, the first starts the sums and the last ends them.
//
// There are two ways to a deterministic result. With `relays`, the others add in their own order
// too. Without, there are fewer blocks, each takes several tiles of keys, and each adds to a part
// of dQ that is its own.
//
// A block that takes a whole group writes dK and dV itself. If that would leave too few blocks,
// several share the group, and each writes one part of dK and dV.
struct BackwardPlan {
  TileSchedule schedule;
  int block_heads;
  int key_step;  // From one tile of keys of a block to its next.
  bool relays;
  GradientParts dq, dk, dv;
  float* row_terms;  // By place_of() the padded rows of dq.
  int* turns;        // For each tile of dq, how many tiles of keys are past it. Null if none waits.
  uint32_t* counters;  // Of the tickets of persistent blocks, one for each sweep.
  float* slope_sums;   // Of the slopes' gradient, by query head, tile of keys and warp. Optional.

  FLASH_HOST_DEVICE bool shares_groups() const { return dk.parts > 0; }

  // Null if the slopes need no gradient.
  FLASH_HOST_DEVICE float* slope_sum_of(Span keys, int head, int first_key, int tile_keys,
                                        int warp) const {
    if (!slope_sums) return nullptr;
    return slope_sums + (dk.rows.first(keys, head) + first_key) / tile_keys * kMostScoreWarps +
           warp;
  }
};

}  // namespace flash
