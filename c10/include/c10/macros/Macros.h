#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define C10_HOST __host__
#define C10_DEVICE __device__
#else
#define C10_HOST
#define C10_DEVICE
#endif
#define C10_HOST_DEVICE C10_HOST C10_DEVICE

#define C10_ALWAYS_INLINE __attribute__((always_inline)) inline
#define C10_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#define C10_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)
#define C10_RESTRICT __restrict__
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)

// Unlike assert(), it stays under NDEBUG.
#ifdef __CUDA_ARCH__
#define CUDA_KERNEL_ASSERT(condition) ((condition) ? void() : __trap())
#else
#define CUDA_KERNEL_ASSERT(condition) ((condition) ? void() : __builtin_trap())
#endif

// Our definitions are in an inner namespace, so that the linker never takes one for torch's own.
namespace c10 {
inline namespace kernelgen_c10 {}
namespace cuda {
inline namespace kernelgen_c10_cuda {}
}  // namespace cuda
}  // namespace c10

namespace at {
using namespace c10;
namespace cuda {
using namespace c10::cuda;
}
}  // namespace at
