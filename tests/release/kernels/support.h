// Host tensors and checks for the C++ programs of this package.
#pragma once

#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <initializer_list>
#include <stdexcept>
#include <vector>

#include "csrc/common/tensor.h"
#include "csrc/common/workspace.h"

inline int failures = 0;

#define CHECK(...)                                                          \
  do {                                                                      \
    if (!(__VA_ARGS__)) {                                                   \
      ++failures;                                                           \
      std::printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    }                                                                       \
  } while (false)

inline bool near(float actual, float expected) { return std::abs(actual - expected) < 4e-3f; }

template <typename Call>
bool is_refused(Call call) {
  try {
    call();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

// A user's subclass overrides this one function.
struct NoWorkspace final : flash::Workspace {
  void* allocate(size_t) override { throw std::logic_error("host tensors need no workspace"); }
};

// float16 rows of one head. Each row holds one number, 16 times.
class Rows {
 public:
  static constexpr int64_t kWidth = 16;

  Rows(std::initializer_list<float> numbers) {
    for (float number : numbers) data_.insert(data_.end(), kWidth, __half(number));
  }

  // (batch, rows, 1, 16).
  flash::Tensor padded(int64_t batch = 1) {
    const int64_t each = data_.size() / batch;
    return {data_.data(),
            "float16",
            flash::kHost,
            4,
            {batch, each / kWidth, 1, kWidth},
            {each, kWidth, kWidth, 1}};
  }

  // (rows, 1, 16).
  flash::Tensor packed() {
    const int64_t rows = data_.size() / kWidth;
    return {data_.data(), "float16", flash::kHost, 3, {rows, 1, kWidth}, {kWidth, kWidth, 1}};
  }

  bool holds(std::initializer_list<float> numbers) const {
    if (data_.size() != numbers.size() * kWidth) return false;
    for (size_t i = 0; i < data_.size(); ++i) {
      if (!near(__half2float(data_[i]), numbers.begin()[i / kWidth])) return false;
    }
    return true;
  }

 private:
  std::vector<__half> data_;
};

template <int64_t kSize>
flash::Tensor vector_of(int32_t (&numbers)[kSize]) {
  return {numbers, "int32", flash::kHost, 1, {kSize}, {1}};
}

template <int64_t kSize>
flash::Tensor vector_of(float (&numbers)[kSize]) {
  return {numbers, "float32", flash::kHost, 1, {kSize}, {1}};
}
