#pragma once

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

// Writes the op's stream, and then what c10 takes for current before, under and after a guard.
inline cudaError_t current_streams(int64_t* out, cudaStream_t own) {
  const at::cuda::CUDAGuard device(at::cuda::current_device());
  cudaStream_t streams[4] = {own, at::cuda::getCurrentCUDAStream()};
  {
    const at::cuda::CUDAStreamGuard guard(at::cuda::getDefaultCUDAStream());
    streams[2] = at::cuda::getCurrentCUDAStream().stream();
  }
  streams[3] = at::cuda::getCurrentCUDAStream();
  TORCH_CHECK(at::cuda::getCurrentDeviceProperties()->warpSize == C10_WARP_SIZE);
  return cudaMemcpyAsync(out, streams, sizeof streams, cudaMemcpyHostToDevice, own);
}
