#pragma once

#include <cstdint>

namespace at {

// Where dropout's random numbers start.
struct PhiloxCudaState {
  uint64_t seed;
  uint64_t offset;
};

}  // namespace at
