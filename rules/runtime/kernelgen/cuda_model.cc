#include <cuda_runtime_api.h>

#include <cstring>

#include "kernelgen/tuning_table.h"

namespace kernelgen::internal {

const char* current_cuda_model() {
  // Reading the properties is slow. Each thread has its own copy, so that none waits for another.
  constexpr int kCachedDevices = 16;
  struct Known {
    int device_plus_one;
    char name[64];
  };
  static thread_local Known cache[kCachedDevices];

  int device = 0;
  if (cudaGetDevice(&device) != cudaSuccess) return "";
  Known& known = cache[device % kCachedDevices];
  if (known.device_plus_one != device + 1) {
    cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, device) != cudaSuccess) return "";
    // In a table, words are one space apart and a bar ends the column.
    size_t length = 0;
    for (const char* c = properties.name; *c && length + 1 < sizeof known.name; ++c) {
      const bool is_gap = std::strchr(" \t|", *c);
      if (!is_gap || (length && known.name[length - 1] != ' ')) {
        known.name[length++] = is_gap ? ' ' : *c;
      }
    }
    known.name[length - (length && known.name[length - 1] == ' ')] = '\0';
    known.device_plus_one = device + 1;
  }
  return known.name;
}

}  // namespace kernelgen::internal
