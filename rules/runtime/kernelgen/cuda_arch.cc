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

// A lookup may name an arch that this machine does not have, so the known ones are listed.
size_t cuda_shared_limit(int arch) {
  constexpr struct {
    int arch;
    size_t kibibytes;
  } kLimits[] = {{70, 96},   {72, 96},   {75, 64},  {80, 163},  {86, 99},   {87, 163},
                 {88, 99},   {89, 99},   {90, 227}, {100, 227}, {101, 227}, {103, 227},
                 {107, 227}, {110, 227}, {120, 99}, {121, 99}};
  if (arch < 70) return 48 << 10;
  for (const auto& limit : kLimits) {
    if (limit.arch == arch) return limit.kibibytes << 10;
  }
  int device = 0;
  int bytes = 0;
  const bool is_known = current_cuda_arch() == arch && cudaGetDevice(&device) == cudaSuccess &&
                        cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                               device) == cudaSuccess;
  return is_known ? bytes : SIZE_MAX;
}

}  // namespace kernelgen::internal
