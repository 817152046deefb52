// The arithmetic of a kernel_op's expressions, and how its numbers reach a function's parameters.
#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace kernelgen::op {

// These two round as Python does, which computes the shapes of the results.
inline int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) throw std::invalid_argument("the op's declaration divides by a value that is 0");
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

inline int64_t floor_mod(int64_t a, int64_t b) { return a - floor_div(a, b) * b; }

template <typename T>
bool truth(T value) {
  static_assert(std::is_same_v<T, bool>, "`and` and `or` take booleans; compare a number with 0");
  return value;
}

namespace functions {

inline int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }

inline int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <typename A, typename B>
std::common_type_t<A, B> min(A a, B b) {
  return b < a ? b : a;
}

template <typename A, typename B>
std::common_type_t<A, B> max(A a, B b) {
  return b > a ? b : a;
}

}  // namespace functions

// Converts to any number that can hold it.
template <typename From>
struct Integer {
  From value;
  const char* text;

  template <typename To, typename = std::enable_if_t<std::is_arithmetic_v<To>>>
  operator To() const {
    const To result = static_cast<To>(value);
    if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool>) {
      if (static_cast<From>(result) != value || (result > 0) != (value > 0)) {
        throw std::invalid_argument(std::string(text) + " is " + std::to_string(value) +
                                    "; the kernel takes " +
                                    std::to_string(std::numeric_limits<To>::min()) + " to " +
                                    std::to_string(std::numeric_limits<To>::max()));
      }
    }
    return result;
  }
};

// Converts to float or double, but to no integer.
struct Real {
  double value;

  template <typename To, typename = std::enable_if_t<std::is_floating_point_v<To>>>
  operator To() const {
    return static_cast<To>(value);
  }
};

// Wraps each argument of a call, since C++ would cut a 64-bit size down to an int in silence.
template <typename T>
decltype(auto) pass(T&& value, [[maybe_unused]] const char* text) {
  using Plain = std::decay_t<T>;
  if constexpr (std::is_same_v<Plain, double>) {
    return Real{value};
  } else if constexpr (std::is_integral_v<Plain> && sizeof(Plain) == sizeof(int64_t)) {
    return Integer<Plain>{value, text};
  } else {
    return std::forward<T>(value);
  }
}

}  // namespace kernelgen::op
