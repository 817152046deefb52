#pragma once

#include <cstdint>

namespace at {
inline namespace kernelgen_aten {

// Where dropout's random numbers start.
struct PhiloxCudaState {
  uint64_t seed;
  uint64_t offset;
};

}  // namespace kernelgen_aten
}  // namespace at
