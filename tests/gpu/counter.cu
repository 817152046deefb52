#include "tests/gpu/counter.h"

__device__ int device_total;

__device__ int counted(int value) {
  atomicAdd(&device_total, value);
  return value;
}

int total() {
  int result = -1;
  cudaMemcpyFromSymbol(&result, device_total, sizeof result);
  return result;
}
