// Checks on arguments. Each failure throws std::invalid_argument.
#pragma once

#include <initializer_list>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>

#include "csrc/common/tensor.h"

namespace flash {

template <typename... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

// One dimension of an expected shape.
struct Extent {
  static constexpr int64_t kAny = -1;

  std::string_view name;
  int64_t size = kAny;
};

void check_shape(std::string_view name, const Tensor& tensor, std::initializer_list<Extent> shape);

void check_dtype(std::string_view name, const Tensor& tensor,
                 std::initializer_list<std::string_view> choices);

void check_same_device(std::string_view name, const Tensor& tensor, std::string_view other_name,
                       const Tensor& other);

// The last dimension has stride 1.
void check_dense_rows(std::string_view name, const Tensor& tensor);

// Every row starts on a multiple of 16 bytes.
void check_aligned_rows(std::string_view name, const Tensor& tensor);

// The elements are in order with no gaps, from a multiple of `alignment` bytes on.
void check_contiguous(std::string_view name, const Tensor& tensor, int alignment);

// No two elements share an address, so the tensor can be written.
void check_writable(std::string_view name, const Tensor& tensor);

// A tensor of a call, or none.
struct Named {
  Named(std::string_view name, const Tensor& tensor) : name(name), tensor(&tensor) {}
  Named(std::string_view name, const std::optional<Tensor>& tensor)
      : name(name), tensor(tensor ? &*tensor : nullptr) {}

  std::string_view name;
  const Tensor* tensor;
};

// None of `written` shares memory with another of them, or with one of `read`.
void check_apart(std::initializer_list<Named> written, std::initializer_list<Named> read);

}  // namespace flash
