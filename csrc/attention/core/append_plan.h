// How the new rows of a cache are dealt to blocks: each takes the keys or the values of one token.
#pragma once

#include "csrc/attention/core/params.h"

namespace flash {

inline constexpr int kAppendThreads = 128;

struct AppendedToken {
  int batch, row;
  bool values;
};

inline int64_t append_blocks(const Params& p) {
  return int64_t{p.batch} * p.new_rows * (p.new_v.data ? 2 : 1);
}

FLASH_HOST_DEVICE AppendedToken appended_token(const Params& p, int block) {
  const int entry = block / p.new_rows;
  return {entry % p.batch, block % p.new_rows, entry >= p.batch};
}

}  // namespace flash
