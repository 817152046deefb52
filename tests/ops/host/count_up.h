#pragma once

#include <cstdint>
#include <cstring>

struct Steps {
  const int32_t* starts;
  int16_t step;
};

// Writes integers of `bytes` each. Its status is 7 for a step of 0.
inline int count_up(Steps steps, void* out, int bytes, int count) {
  for (int i = 0; i < count; ++i) {
    const int64_t value = steps.starts[i] + i * steps.step;
    std::memcpy(static_cast<char*>(out) + i * bytes, &value, bytes);
  }
  return steps.step ? 0 : 7;
}
