// A tensor that a trial owns on the GPU.
#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "csrc/common/tensor.h"

namespace flash::tuned {

using Row = std::vector<float>;

class Array {
 public:
  // `dtype` is a value of a library's axis, or "fp32" or "int32". The elements are not set.
  Array(std::string_view dtype, std::initializer_list<int64_t> shape);

  // Normal numbers, which differ with the seed. A card runs faster on simpler data.
  void fill_randomly(unsigned seed);
  void fill_with_nan();

  // Fills it with copies of `pattern`, whose elements have the array's size.
  template <typename T>
  void repeat(const std::vector<T>& pattern) {
    repeat(pattern.data(), pattern.size() * sizeof(T));
  }

  const Tensor& tensor() const { return tensor_; }

  // Copies the rows of the last head of the last sequence, from (batch, rows, heads, head_dim).
  std::vector<Row> last_head() const;

 private:
  void repeat(const void* pattern, size_t bytes);

  Tensor tensor_;
  size_t element_bytes_;
  size_t bytes_;
  std::shared_ptr<void> memory_;
};

}  // namespace flash::tuned
