// The order in which blocks take tiles.
#pragma once

#include "csrc/attention/core/tile_mask.h"

namespace flash {

struct Work {
  int batch;
  int head;
  int tile;  // Callers number their tiles from the most work to the least.
};

// Numbers the tiles of one head of packed sequences, with at most one unused number between two
// sequences, however much their lengths differ.
struct PackedTiles {
  const int32_t* cu_seqlens;  // Null if the sequences are not packed.
  int batch;
  int rows;
  int tile_rows;

  FLASH_HOST_DEVICE int64_t count() const { return int64_t{rows} / tile_rows + batch; }

  // The number of the first tile of `sequence`, which starts at row `start`.
  FLASH_HOST_DEVICE int first(int sequence, int start) const {
    return start / tile_rows + sequence;
  }

  FLASH_HOST_DEVICE Work locate(int number, int head) const {
    const auto first_of = [this](int sequence) {
      return first(sequence, clamp(cu_seqlens[sequence], 0, rows));
    };
    int low = 0;
    for (int high = batch; high - low > 1;) {
      const int middle = (low + high) / 2;
      (first_of(middle) <= number ? low : high) = middle;
    }
    // Rows before the first sequence become a tile past its end.
    const int tile = number - first_of(low);
    return {low, head, tile < 0 ? ceil_div(rows, tile_rows) : tile};
  }
};

// Tiles of one head read the same data, so they should run together. But when tiles differ in
// work, the long ones should all start early, or the card idles at the end. So the heads of all
// batch entries are cut into bands whose data fits the L2 cache, and a band runs tile by tile. The
// last band must also have enough short tiles to keep the card busy while its long ones run.
class TileSchedule {
 public:
  // `tiles` is the count for the longest sequence, and `head_bytes` is what the tiles of one head
  // share. `uneven` says that tiles differ in work. `packed` is used if it leaves out many tiles.
  // `short_tiles` is has_short_tiles().
  TileSchedule(int batch, int heads, int tiles, int64_t head_bytes, bool uneven,
               PackedTiles packed = {}, bool short_tiles = false)
      : heads_(heads),
        all_heads_(int64_t{batch} * heads),
        tiles_(tiles),
        short_tiles_(short_tiles) {
    if (packed.cu_seqlens && 2 * packed.count() < int64_t{batch} * tiles) {
      packed_ = packed;
      all_heads_ = heads;
      tiles_ = packed.count();
    }
    // Short tiles are bound by memory, and must find their head's data while it is still fresh.
    const int64_t band_bytes = short_tiles_ ? 1 << 20 : 24 << 20;
    constexpr uint32_t kLastBandTiles = 320;
    if (uneven && all_heads_ > 0) {
      band_ = clamp<int64_t>(band_bytes / greater<int64_t>(head_bytes, 1), 1, all_heads_);
      last_band_ = clamp(ceil_div(kLastBandTiles, greater(tiles_, 1u)), band_, all_heads_);
    }
  }

  // Gives each band at least so many heads, so that the tiles of one head start further apart.
  void widen_bands(uint32_t heads) {
    band_ = greater(band_, lesser(heads, all_heads_));
    last_band_ = greater(last_band_, band_);
  }

  FLASH_HOST_DEVICE int64_t blocks() const { return int64_t{all_heads_} * tiles_; }

  // Whether a tile takes about as long as it takes to draw a ticket and start to load.
  bool has_short_tiles() const { return short_tiles_; }

  // The tile may lie past the end of its sequence.
  FLASH_HOST_DEVICE Work operator[](uint32_t block) const {
    const Work work = in_bands(0, tiles_, block);
    if (packed_.cu_seqlens) return packed_.locate(work.tile, work.head);
    const uint32_t head = work.head;
    return {static_cast<int>(head / heads_), static_cast<int>(head % heads_), work.tile};
  }

  // If this is not 0, so many sequences differ much in length. A kernel may then count the tiles
  // of each for itself, and take them by in_bands().
  FLASH_HOST_DEVICE int packed_sequences() const { return packed_.cu_seqlens ? packed_.batch : 0; }
  FLASH_HOST_DEVICE int heads() const { return heads_; }

  // One of the `tiles` tiles of every head.
  FLASH_HOST_DEVICE Work in_bands(int batch, uint32_t tiles, uint32_t number) const {
    const uint32_t early = all_heads_ - last_band_;
    const bool last = number >= early * tiles;
    const uint32_t first_head = last ? early : number / (band_ * tiles) * band_;
    const uint32_t within = number - first_head * tiles;
    const uint32_t width = last ? last_band_ : lesser(band_, early - first_head);
    return {batch, static_cast<int>(first_head + within % width), static_cast<int>(within / width)};
  }

 private:
  uint32_t heads_;
  uint32_t all_heads_;
  uint32_t tiles_;
  bool short_tiles_;
  uint32_t band_ = 1;
  uint32_t last_band_ = 1;
  PackedTiles packed_{};
};

inline bool has_uneven_tiles(const Params& p) {
  return p.window_left != kUnlimited || p.window_right != kUnlimited || p.chunk.value != 0 ||
         p.cu_seqlens_q || p.seqused_q || p.seqused_k || p.cache_leftpad;
}

// The length by which a tuning table chooses tiles. It must not follow the batch, if that may not
// change a sequence's bits.
inline int tuned_keys(const Params& p) { return p.batch_invariant ? 8192 : p.max_keys; }

// What the keys and values of one KV head take, if they have 16 bits.
inline int64_t kv_bytes(const Params& p) {
  return int64_t{p.max_keys} * (p.head_dim + p.value_dim) * sizeof(uint16_t);
}

// How the masked kernels depart from the usual order. See masked_walk.h.
struct Arrangement {
  bool by_work = false;        // The tiles of a head are in the order of its TileLists.
  bool lists_by_head = false;  // The heads of a group have different lists.
  bool heads_first = false;    // All sequences take one head together, since they share its bias.

  // As TileSchedule's constructor, for the tiles of `tile_rows` of up to `rows`.
  TileSchedule schedule(int batch, int heads, int rows, int tile_rows, int64_t head_bytes,
                        bool uneven, PackedTiles packed, bool short_tiles = false) const {
    const int tiles = ceil_div(by_work ? round_up(rows, kMaskTile) : rows, tile_rows);
    return TileSchedule(heads_first ? heads : batch, heads_first ? batch : heads, tiles, head_bytes,
                        uneven || by_work, by_work ? PackedTiles{} : packed, short_tiles);
  }
};

// For kernels that take `tile_rows` queries of one head through all their keys.
inline TileSchedule schedule_queries(const Params& p, int tile_rows, Arrangement order = {}) {
  return order.schedule(p.batch, p.heads, p.max_queries, tile_rows, kv_bytes(p) / p.group,
                        has_uneven_tiles(p), {p.cu_seqlens_q, p.batch, p.q_rows, tile_rows},
                        greater(p.max_queries, p.max_keys) <= 1024);
}

// The rows of a tile, or none if there is no such tile. Under a causal mask the last queries see
// the most keys, so tiles are counted and cut from the end, and the short one has the least work.
// Each starts on a multiple of `alignment`, which divides `tile_rows`.
FLASH_HOST_DEVICE Range tile_from_end(int rows, int tile_rows, int alignment, int tile) {
  const int end = round_up(rows, alignment) - lesser(tile, ceil_div(rows, tile_rows)) * tile_rows;
  return {greater(end - tile_rows, 0), lesser(end, rows)};
}

// One of `splits` parts of `keys`. It is whole tiles, or else it ends where `keys` ends.
FLASH_HOST_DEVICE Range split_keys(Range keys, int tile_keys, int split, int splits) {
  const int tiles = ceil_div(keys.length(), tile_keys);
  const int each = tiles / splits, extra = tiles % splits;
  const auto start = [&](int part) {
    return keys.begin + (part * each + lesser(part, extra)) * tile_keys;
  };
  return {start(split), lesser(start(split + 1), keys.end)};
}

}  // namespace flash
