// Wrappers for wgmma, the asynchronous matrix product of a warpgroup.
#pragma once

#include "csrc/common/sm90/ptx.cuh"

namespace flash::ptx {

// Comes before products whose registers other instructions have touched.
FLASH_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// Closes the group of products since the last call.
FLASH_DEVICE void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all groups but the latest `kPending`.
template <int kPending>
FLASH_DEVICE void wait_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving uses of `value` across this point.
FLASH_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)); }
FLASH_DEVICE void pin(uint32_t& value) { asm volatile("" : "+r"(value)); }

// `start` begins c (64 x kColumns) = a (64x16) * b (16 x kColumns), plus c if `kAdd`. An operand in
// shared memory is a descriptor, and is transposed if the summed index runs down its columns.
// A type T of one byte is e4m3, and two of its elements then count as one.
template <int kColumns>
struct Wgmma;

// An asm statement must spell out each register, so macros build the lists for each width.
// clang-format off
#define FLASH_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define FLASH_NAMES_32 FLASH_NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define FLASH_NAMES_48 FLASH_NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define FLASH_NAMES_64 FLASH_NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define FLASH_NAMES_72 FLASH_NAMES_64 ", %32, %33, %34, %35"
#define FLASH_NAMES_80 FLASH_NAMES_72 ", %36, %37, %38, %39"
#define FLASH_NAMES_96 FLASH_NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define FLASH_NAMES_112 FLASH_NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define FLASH_NAMES_128 FLASH_NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define FLASH_NAMES_136 FLASH_NAMES_128 ", %64, %65, %66, %67"
#define FLASH_NAMES_144 FLASH_NAMES_136 ", %68, %69, %70, %71"
#define FLASH_NAMES_160 FLASH_NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define FLASH_NAMES_176 FLASH_NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define FLASH_NAMES_192 FLASH_NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define FLASH_NAMES_208 FLASH_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define FLASH_NAMES_224 FLASH_NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define FLASH_NAMES_240 FLASH_NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define FLASH_NAMES_256 FLASH_NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define FLASH_FOUR(n) "+f"(c[n][0]), "+f"(c[n][1]), "+f"(c[n][2]), "+f"(c[n][3])
#define FLASH_EIGHT(n) FLASH_FOUR(n), FLASH_FOUR(n + 1)
#define FLASH_SUMS_16 FLASH_EIGHT(0)
#define FLASH_SUMS_32 FLASH_SUMS_16, FLASH_EIGHT(2)
#define FLASH_SUMS_48 FLASH_SUMS_32, FLASH_EIGHT(4)
#define FLASH_SUMS_64 FLASH_SUMS_48, FLASH_EIGHT(6)
#define FLASH_SUMS_72 FLASH_SUMS_64, FLASH_FOUR(8)
#define FLASH_SUMS_80 FLASH_SUMS_64, FLASH_EIGHT(8)
#define FLASH_SUMS_96 FLASH_SUMS_80, FLASH_EIGHT(10)
#define FLASH_SUMS_112 FLASH_SUMS_96, FLASH_EIGHT(12)
#define FLASH_SUMS_128 FLASH_SUMS_112, FLASH_EIGHT(14)
#define FLASH_SUMS_136 FLASH_SUMS_128, FLASH_FOUR(16)
#define FLASH_SUMS_144 FLASH_SUMS_128, FLASH_EIGHT(16)
#define FLASH_SUMS_160 FLASH_SUMS_144, FLASH_EIGHT(18)
#define FLASH_SUMS_176 FLASH_SUMS_160, FLASH_EIGHT(20)
#define FLASH_SUMS_192 FLASH_SUMS_176, FLASH_EIGHT(22)
#define FLASH_SUMS_208 FLASH_SUMS_192, FLASH_EIGHT(24)
#define FLASH_SUMS_224 FLASH_SUMS_208, FLASH_EIGHT(26)
#define FLASH_SUMS_240 FLASH_SUMS_224, FLASH_EIGHT(28)
#define FLASH_SUMS_256 FLASH_SUMS_240, FLASH_EIGHT(30)

#define FLASH_WGMMA_OF(depth, type, width, inputs, ...)                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #width depth ".f32." type "." type     \
               " {" FLASH_NAMES_##width "}, " inputs ";" : FLASH_SUMS_##width : __VA_ARGS__)

#define FLASH_WGMMA(width, inputs, transposes, ...)                       \
  if constexpr (sizeof(T) == 1) {                                         \
    static_assert(!kTransposeB, "only 16-bit operands can be transposed"); \
    FLASH_WGMMA_OF("k32", "e4m3", width, inputs, __VA_ARGS__);            \
  } else if constexpr (T::kIsBf16) {                                      \
    FLASH_WGMMA_OF("k16", "bf16", width, inputs transposes, __VA_ARGS__); \
  } else {                                                                \
    FLASH_WGMMA_OF("k16", "f16", width, inputs transposes, __VA_ARGS__);  \
  }

// i0 to i6 are the numbers of the asm operands that follow the sums.
#define FLASH_DEFINE_WGMMA(width, i0, i1, i2, i3, i4, i5, i6)                                      \
  template <>                                                                                      \
  struct Wgmma<width> {                                                                            \
    template <typename T, bool kAdd, bool kTransposeA, bool kTransposeB>                           \
    static FLASH_DEVICE void start(float (&c)[width / 8][4], uint64_t a, uint64_t b) {             \
      FLASH_WGMMA(width, "%" #i0 ", %" #i1 ", %" #i2 ", 1, 1", ", %" #i3 ", %" #i4,                \
                  "l"(a), "l"(b), "n"(int{kAdd}), "n"(int{kTransposeA}), "n"(int{kTransposeB}))    \
    }                                                                                              \
    template <typename T, bool kAdd, bool, bool kTransposeB>                                       \
    static FLASH_DEVICE void start(float (&c)[width / 8][4], const uint32_t (&a)[4], uint64_t b) { \
      FLASH_WGMMA(width,                                                                           \
                  "{%" #i0 ", %" #i1 ", %" #i2 ", %" #i3 "}, %" #i4 ", %" #i5 ", 1, 1", ", %" #i6, \
                  "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{kAdd}),              \
                  "n"(int{kTransposeB}))                                                           \
    }                                                                                              \
  };

FLASH_DEFINE_WGMMA(16, 8, 9, 10, 11, 12, 13, 14)
FLASH_DEFINE_WGMMA(32, 16, 17, 18, 19, 20, 21, 22)
FLASH_DEFINE_WGMMA(48, 24, 25, 26, 27, 28, 29, 30)
FLASH_DEFINE_WGMMA(64, 32, 33, 34, 35, 36, 37, 38)
FLASH_DEFINE_WGMMA(72, 36, 37, 38, 39, 40, 41, 42)
FLASH_DEFINE_WGMMA(80, 40, 41, 42, 43, 44, 45, 46)
FLASH_DEFINE_WGMMA(96, 48, 49, 50, 51, 52, 53, 54)
FLASH_DEFINE_WGMMA(112, 56, 57, 58, 59, 60, 61, 62)
FLASH_DEFINE_WGMMA(128, 64, 65, 66, 67, 68, 69, 70)
FLASH_DEFINE_WGMMA(136, 68, 69, 70, 71, 72, 73, 74)
FLASH_DEFINE_WGMMA(144, 72, 73, 74, 75, 76, 77, 78)
FLASH_DEFINE_WGMMA(160, 80, 81, 82, 83, 84, 85, 86)
FLASH_DEFINE_WGMMA(176, 88, 89, 90, 91, 92, 93, 94)
FLASH_DEFINE_WGMMA(192, 96, 97, 98, 99, 100, 101, 102)
FLASH_DEFINE_WGMMA(208, 104, 105, 106, 107, 108, 109, 110)
FLASH_DEFINE_WGMMA(256, 128, 129, 130, 131, 132, 133, 134)
// clang-format on

}  // namespace flash::ptx
