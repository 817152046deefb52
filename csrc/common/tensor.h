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
  std::string_view dtype;  // As torch names it, such as "float16" or "int32".
  int device = kHost;      // kHost, or the index of a CUDA device.
  int rank = 0;
  std::array<int64_t, kMaxRank> shape{};
  std::array<int64_t, kMaxRank> strides{};  // In elements.
};

// The value of a library's dtype axis for a tensor of floats.
inline std::string_view dtype_axis(const Tensor& tensor) {
  if (tensor.dtype == "float16") return "fp16";
  if (tensor.dtype == "bfloat16") return "bf16";
  if (tensor.dtype == "float32") return "fp32";
  return tensor.dtype == "float8_e5m2" ? "e5m2" : "e4m3";
}

}  // namespace flash
