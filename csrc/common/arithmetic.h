// Integer helpers and constants for both host and device code.
#pragma once

#include "csrc/common/integers.h"

#ifdef __CUDACC__
#define FLASH_HOST_DEVICE __host__ __device__ __forceinline__
#define FLASH_DEVICE __device__ __forceinline__
#else
#define FLASH_HOST_DEVICE inline
#endif

namespace flash {

inline constexpr float kLog2E = 1.4426950408889634f;
inline constexpr float kLn2 = 0.6931471805599453f;
#ifdef __CUDACC_RTC__
inline constexpr float kInfinity = __builtin_bit_cast(float, 0x7f800000);
#else
inline constexpr float kInfinity = __builtin_huge_valf();
#endif

// The most shared memory that a block gets on every supported card: the limit of sm_86 and sm_89.
inline constexpr int kPortableSharedBytes = 99 * 1024;

template <typename T>
FLASH_HOST_DEVICE constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
FLASH_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// `low` wins if the bounds cross.
template <typename T>
FLASH_HOST_DEVICE constexpr T clamp(T value, T low, T high) {
  return greater(low, lesser(value, high));
}

template <typename T, typename U>
FLASH_HOST_DEVICE constexpr T ceil_div(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T, typename U>
FLASH_HOST_DEVICE constexpr T round_down(T value, U multiple) {
  return value / multiple * multiple;
}

template <typename T, typename U>
FLASH_HOST_DEVICE constexpr T round_up(T value, U multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace flash
