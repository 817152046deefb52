// Which dtypes a pointer of each C++ type may point at.
#pragma once

#include <dlpack/dlpack.h>

#include <type_traits>

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace cutlass {
struct half_t;
struct bfloat16_t;
struct float_e4m3_t;
struct float_e5m2_t;
}  // namespace cutlass

namespace kernelgen::op {

struct Element {
  int code = 0, bits = 0;  // DLPack's. With no bits, the type says nothing of the dtype.

  // C++ has no floats below 32 bits, so unsigned integers of their width hold them, and bools too.
  constexpr bool holds(DLDataType dtype) const {
    const bool is_integer = dtype.code == kDLInt || dtype.code == kDLUInt;
    const bool as_bits = code == kDLUInt && bits < 32 && !is_integer;
    return bits == 0 || (bits == dtype.bits && (code == dtype.code || as_bits));
  }
};

template <typename T, typename... Choices>
inline constexpr bool kIsAmong = (std::is_same_v<T, Choices> || ...);

// void, char, std::byte and other classes, such as float4, take any dtype.
template <typename T>
constexpr Element element_of() {
  if constexpr (kIsAmong<T, __half, cutlass::half_t>) return {kDLFloat, 16};
  if constexpr (kIsAmong<T, __nv_bfloat16, cutlass::bfloat16_t>) return {kDLBfloat, 16};
  if constexpr (kIsAmong<T, __nv_fp8_e4m3, cutlass::float_e4m3_t>) return {kDLFloat8_e4m3fn, 8};
  if constexpr (kIsAmong<T, __nv_fp8_e5m2, cutlass::float_e5m2_t>) return {kDLFloat8_e5m2, 8};
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, char>) {
    return {std::is_same_v<T, bool>       ? kDLBool
            : std::is_floating_point_v<T> ? kDLFloat
            : std::is_signed_v<T>         ? kDLInt
                                          : kDLUInt,
            8 * sizeof(T)};
  }
  return {};
}

}  // namespace kernelgen::op
