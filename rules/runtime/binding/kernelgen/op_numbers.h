// The arithmetic of a kernel_op's expressions, and how its numbers reach a function's parameters.
#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace kernelgen::op {

// Python computes the shapes of the results. So each of these gives Python's value, or throws.
template <typename A, typename B>
using Number = std::common_type_t<A, B, int64_t>;

[[noreturn]] inline void overflow(int64_t a, const char* sign, int64_t b) {
  throw std::invalid_argument("the op's declaration computes " + std::to_string(a) + sign +
                              std::to_string(b) + ", which does not fit 64 bits");
}

template <typename A, typename B>
Number<A, B> add(A a, B b) {
  if constexpr (std::is_integral_v<Number<A, B>>) {
    int64_t sum;
    if (__builtin_add_overflow(+a, +b, &sum)) overflow(a, " + ", b);
    return sum;
  } else {
    return a + b;
  }
}

template <typename A, typename B>
Number<A, B> subtract(A a, B b) {
  if constexpr (std::is_integral_v<Number<A, B>>) {
    int64_t difference;
    if (__builtin_sub_overflow(+a, +b, &difference)) overflow(a, " - ", b);
    return difference;
  } else {
    return a - b;
  }
}

template <typename A, typename B>
Number<A, B> multiply(A a, B b) {
  if constexpr (std::is_integral_v<Number<A, B>>) {
    int64_t product;
    if (__builtin_mul_overflow(+a, +b, &product)) overflow(a, " * ", b);
    return product;
  } else {
    return a * b;
  }
}

// An operand of a division.
struct Whole {
  template <typename T>
  Whole(T number) : value(static_cast<int64_t>(number)) {
    static_assert(!std::is_floating_point_v<T>, "//, %, ceil_div and round_up take integers");
  }

  int64_t value;
};

inline int64_t floor_mod(Whole a, Whole b) {
  if (b.value == 0)
    throw std::invalid_argument("the op's declaration divides by a value that is 0");
  const int64_t rest = b.value == -1 ? 0 : a.value % b.value;
  return rest != 0 && (rest < 0) != (b.value < 0) ? rest + b.value : rest;
}

inline int64_t floor_div(Whole a, Whole b) {
  if (b.value == -1) return subtract(0, a.value);
  const bool is_inexact = floor_mod(a, b) != 0;
  return a.value / b.value - (is_inexact && (a.value < 0) != (b.value < 0));
}

// An operand of a comparison. A long double holds every int64_t and every double.
template <typename T>
auto exact(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<long double>(value);
  } else {
    return value;
  }
}

template <typename T>
bool truth(T value) {
  static_assert(std::is_same_v<T, bool>, "`and` and `or` take booleans; compare a number with 0");
  return value;
}

namespace functions {

inline int64_t ceil_div(Whole a, Whole b) { return floor_div(a, b) + (floor_mod(a, b) != 0); }

inline int64_t round_up(Whole a, Whole b) { return multiply(ceil_div(a, b), b.value); }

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
