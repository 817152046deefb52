// A description of memory that the caller owns.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace flash {

inline constexpr int kHost = -1;

struct Tensor {
  static constexpr int kMaxRank = 4;

  void* data = nullptr;
  std::string_view dtype;  // "float16", "bfloat16", "float32" or "int32".
  int device = kHost;      // kHost, or the index of a CUDA device.
  int rank = 0;
  std::array<int64_t, kMaxRank> shape{};
  std::array<int64_t, kMaxRank> strides{};  // In elements.
};

}  // namespace flash
