#pragma once

namespace flash {

// What the host must know of a kernel's tiles to plan and launch it. Each back end's launch.h
// works this out from a point's axes.
struct Geometry {
  constexpr Geometry(int head_dim, int queries, int keys, int threads, int shared_bytes,
                     int resident_blocks)
      : head_dim(head_dim),
        queries(queries),
        keys(keys),
        threads(threads),
        shared_bytes(shared_bytes),
        resident_blocks(resident_blocks) {}

  int head_dim;
  int queries, keys;  // The rows of a tile of each.
  int threads;
  int shared_bytes;
  int resident_blocks;  // How many fit one multiprocessor.
};

}  // namespace flash
