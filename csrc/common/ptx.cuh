// Named wrappers for the PTX instructions of sm_80 and later that the kernels use.
// A `uint32_t` address is an address in shared memory.
#pragma once

#include "csrc/common/arithmetic.h"
#include "csrc/common/float16.h"

namespace flash::ptx {

inline constexpr unsigned kWholeWarp = 0xffffffffu;

FLASH_DEVICE uint32_t dynamic_shared_address() {
  extern __shared__ __align__(128) char dynamic_shared_bytes[];
  return static_cast<uint32_t>(__cvta_generic_to_shared(dynamic_shared_bytes));
}

// A pointer sum that the compiler keeps as written. It would otherwise turn a chain of these into
// independent products, each with its own registers.
template <typename T>
FLASH_DEVICE T* add_bytes(T* global, int64_t bytes) {
  asm("add.s64 %0, %0, %1;" : "+l"(global) : "l"(bytes));
  __builtin_assume(__isGlobal(global));
  return global;
}

// The lane's index, read anew. What is computed from it then takes no registers in a loop before.
FLASH_DEVICE int unhoisted_lane() {
  int lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// Starts a copy of 16 bytes. If not `valid`, writes zeros and never touches `source`.
FLASH_DEVICE void copy_async(uint32_t destination, const void* source, bool valid) {
  asm volatile(
      "{ .reg .pred skip; setp.eq.u32 skip, %2, 0;"
      "  cp.async.cg.shared.global.L2::128B [%0], [%1], 16, skip; }" ::"r"(destination),
      "l"(source), "r"(static_cast<uint32_t>(valid))
      : "memory");
}

// Closes the group of this thread's copies since the last call.
FLASH_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups but the latest `kPending`.
template <int kPending>
FLASH_DEVICE void wait_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Loads four 8x8 matrices. Lane i gives the address of row i % 8 of matrix i / 8.
template <bool kTranspose>
FLASH_DEVICE void load_matrices(uint32_t (&to)[4], uint32_t address) {
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address)
                 : "memory");
  }
}

// Loads two. Only lanes 0 to 15 give addresses.
template <bool kTranspose>
FLASH_DEVICE void load_matrices(uint32_t (&to)[2], uint32_t address) {
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1])
                 : "r"(address)
                 : "memory");
  }
}

// The inverse of load_matrices<false>. Needs sm_90.
FLASH_DEVICE void store_matrices(uint32_t address, const uint32_t (&from)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
               "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
               : "memory");
}

// Transposes an 8x8 matrix, of which each lane holds two neighbours in a row.
FLASH_DEVICE uint32_t transpose_matrix(uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

FLASH_DEVICE void store_shared(uint32_t address, uint32_t value) {
  asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(value) : "memory");
}

FLASH_DEVICE void store_shared(uint32_t address, uint4 value) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(value.x),
               "r"(value.y), "r"(value.z), "r"(value.w)
               : "memory");
}

FLASH_DEVICE uint4 load_shared_uint4(uint32_t address) {
  uint4 value;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "r"(address)
               : "memory");
  return value;
}

FLASH_DEVICE float2 load_shared_float2(uint32_t address) {
  float2 value;
  asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];"
               : "=f"(value.x), "=f"(value.y)
               : "r"(address)
               : "memory");
  return value;
}

FLASH_DEVICE float load_shared_float(uint32_t address) {
  float value;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
  return value;
}

// Stores 16 bytes if `valid`. A branch at the end of a loop would make ptxas treat the whole loop
// as divergent, and keep its values out of uniform registers.
FLASH_DEVICE void store_global(void* address, const uint32_t (&words)[4], bool valid) {
  asm volatile(
      "{ .reg .pred valid; setp.ne.u32 valid, %5, 0;"
      "  @valid st.global.v4.b32 [%0], {%1, %2, %3, %4}; }" ::"l"(address),
      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]),
      "r"(static_cast<uint32_t>(valid)));
}

FLASH_DEVICE void add_global(float* address, float value) {
  asm volatile("red.global.add.f32 [%0], %1;" ::"l"(address), "f"(value));
}

// Needs sm_90.
FLASH_DEVICE void add_global(float* address, const float (&values)[4]) {
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "f"(values[0]),
               "f"(values[1]), "f"(values[2]), "f"(values[3]));
}

// c (16x8) += a (16x16) * b (16x8), on the tensor cores.
template <typename T>
FLASH_DEVICE void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  if constexpr (T::kIsBf16) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

// Rounds two floats to T. `first` takes the lower address.
template <typename T>
FLASH_DEVICE uint32_t pack(float first, float second) {
  uint32_t pair;
  if constexpr (T::kIsBf16) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

template <typename T>
FLASH_DEVICE float2 unpack(uint32_t pair) {
  if constexpr (T::kIsBf16) {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u)};
  } else {
    float2 values;
    asm("{ .reg .b16 first, second; mov.b32 {first, second}, %2;"
        "  cvt.f32.f16 %0, first; cvt.f32.f16 %1, second; }"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
    return values;
  }
}

// a * b + c on pairs of T.
template <typename T>
FLASH_DEVICE uint32_t multiply_add_pairs(uint32_t a, uint32_t b, uint32_t c) {
  if constexpr (T::kIsBf16) {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  } else {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  }
  return a;
}

FLASH_DEVICE float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The lesser of the two, or NaN if either is NaN.
FLASH_DEVICE float min_or_nan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

}  // namespace flash::ptx
