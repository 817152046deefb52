// What Half and BFloat16 share. torch has no header of this name.
#pragma once

#include <c10/macros/Macros.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>
#include <limits>
#include <type_traits>

namespace c10 {
inline namespace kernelgen_c10 {

struct FromBits {};

// torch's builds turn off the conversions of CUDA's types, so these are called by name.
C10_HOST_DEVICE inline __half rounded(float value, __half) { return __float2half(value); }
C10_HOST_DEVICE inline float widened(__half value) { return __half2float(value); }
C10_HOST_DEVICE inline __nv_bfloat16 rounded(float value, __nv_bfloat16) {
  return __float2bfloat16(value);
}
C10_HOST_DEVICE inline float widened(__nv_bfloat16 value) { return __bfloat162float(value); }

// `Native` is CUDA's type with the same bits. As in torch, an operation on two of these, or on one
// and an integer, is done in float and rounded. With a float or a double, it gives that type.
template <typename Native>
struct NarrowFloat {
  using from_bits_t = FromBits;

  unsigned short x;

  NarrowFloat() = default;
  C10_HOST_DEVICE constexpr NarrowFloat(unsigned short bits, FromBits) : x(bits) {}
  C10_HOST_DEVICE NarrowFloat(float value) : NarrowFloat(rounded(value, Native{})) {}
  template <typename T, typename = std::enable_if_t<std::is_same_v<T, Native>>>
  C10_HOST_DEVICE NarrowFloat(T value) {
    memcpy(&x, &value, sizeof x);
  }

  C10_HOST_DEVICE static constexpr FromBits from_bits() { return {}; }

  C10_HOST_DEVICE operator float() const { return widened(native()); }
  C10_HOST_DEVICE operator Native() const { return native(); }
  C10_HOST_DEVICE NarrowFloat operator-() const { return -float(*this); }

 private:
  template <typename T>
  static constexpr bool kIsOwn = std::is_same_v<T, NarrowFloat>;
  template <typename A, typename B>
  using IfEither = std::enable_if_t<(kIsOwn<A> && (kIsOwn<B> || std::is_arithmetic_v<B>)) ||
                                        (kIsOwn<B> && std::is_arithmetic_v<A>),
                                    NarrowFloat*>;
  template <typename A, typename B>
  using Result =
      std::conditional_t<std::is_floating_point_v<A>, A,
                         std::conditional_t<std::is_floating_point_v<B>, B, NarrowFloat>>;

  // An integer is rounded to this type first.
  template <typename T>
  C10_HOST_DEVICE static auto wide(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      return value;
    } else {
      return float(NarrowFloat(value));
    }
  }

  C10_HOST_DEVICE Native native() const {
    Native value;
    memcpy(static_cast<void*>(&value), &x, sizeof x);
    return value;
  }

#define KERNELGEN_ARITHMETIC(sign)                                                         \
  template <typename A, typename B, IfEither<A, B> = nullptr>                              \
  C10_HOST_DEVICE friend Result<A, B> operator sign(A a, B b) {                            \
    return wide(a) sign wide(b);                                                           \
  }                                                                                        \
  C10_HOST_DEVICE friend NarrowFloat& operator sign## = (NarrowFloat & a, NarrowFloat b) { \
    return a = a sign b;                                                                   \
  }
  KERNELGEN_ARITHMETIC(+)
  KERNELGEN_ARITHMETIC(-)
  KERNELGEN_ARITHMETIC(*)
  KERNELGEN_ARITHMETIC(/)
#undef KERNELGEN_ARITHMETIC

#define KERNELGEN_COMPARISON(sign)                            \
  template <typename A, typename B, IfEither<A, B> = nullptr> \
  C10_HOST_DEVICE friend bool operator sign(A a, B b) {       \
    return std::conditional_t<kIsOwn<A>, float, A>(a)         \
        sign std::conditional_t<kIsOwn<B>, float, B>(b);      \
  }
  KERNELGEN_COMPARISON(==)
  KERNELGEN_COMPARISON(!=)
  KERNELGEN_COMPARISON(<)
  KERNELGEN_COMPARISON(<=)
  KERNELGEN_COMPARISON(>)
  KERNELGEN_COMPARISON(>=)
#undef KERNELGEN_COMPARISON
};

// The limits of a float of 16 bits, of which `kFraction` follow the exponent.
template <typename T, int kFraction>
struct NarrowLimits {
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int radix = 2, digits = kFraction + 1;

  C10_HOST_DEVICE static constexpr T min() { return {1 << kFraction, FromBits{}}; }
  C10_HOST_DEVICE static constexpr T max() { return {kInfinity - 1, FromBits{}}; }
  C10_HOST_DEVICE static constexpr T lowest() { return {0x8000 | (kInfinity - 1), FromBits{}}; }
  C10_HOST_DEVICE static constexpr T denorm_min() { return {1, FromBits{}}; }
  C10_HOST_DEVICE static constexpr T infinity() { return {kInfinity, FromBits{}}; }
  C10_HOST_DEVICE static constexpr T quiet_NaN() {
    return {kInfinity | 1 << (kFraction - 1), FromBits{}};
  }
  C10_HOST_DEVICE static constexpr T epsilon() {
    return {((0x3fff >> kFraction) - kFraction) << kFraction, FromBits{}};
  }

 private:
  static constexpr int kInfinity = 0x7fff >> kFraction << kFraction;
};

}  // namespace kernelgen_c10
}  // namespace c10
