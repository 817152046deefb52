#include <cuda_runtime_api.h>

#include <atomic>

#include "kernelgen/table.h"

namespace kernelgen::internal {

int current_cuda_arch() {
  constexpr int kCachedDevices = 64;
  static std::atomic<int> cache[kCachedDevices];

  int device = 0;
  int major = 0;
  int minor = 0;
  if (cudaGetDevice(&device) != cudaSuccess) return 0;
  const bool cacheable = device < kCachedDevices;
  if (const int arch = cacheable ? cache[device].load(std::memory_order_relaxed) : 0) return arch;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  const int arch = major * 10 + minor;
  if (cacheable) cache[device].store(arch, std::memory_order_relaxed);
  return arch;
}

}  // namespace kernelgen::internal
