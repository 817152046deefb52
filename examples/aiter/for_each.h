// Calls a function object with each index below a count: on the GPU under hipcc, else in a loop.
#pragma once

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define AITER_KERNEL_CODE __device__
#else
#define AITER_KERNEL_CODE
#endif

namespace aiter {

#ifdef __HIPCC__
template <typename Body>
__global__ void for_each_kernel(int count, Body body) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) body(index);
}

template <typename Body>
int for_each(int count, void* stream, Body body) {
  constexpr int kThreads = 64;
  const int blocks = (count - 1) / kThreads + 1;
  for_each_kernel<<<blocks, kThreads, 0, static_cast<hipStream_t>(stream)>>>(count, body);
  return hipGetLastError();
}
#else
template <typename Body>
int for_each(int count, void*, Body body) {
  for (int index = 0; index < count; ++index) body(index);
  return 0;
}
#endif

}  // namespace aiter
