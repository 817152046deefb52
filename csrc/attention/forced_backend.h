#pragma once

#include <cstdlib>
#include <string_view>

#include "csrc/common/check.h"

namespace flash {

// FLASH_KERNELS_BACKEND, or nothing if it is not set.
inline std::string_view forced_backend() {
  const char* variable = std::getenv("FLASH_KERNELS_BACKEND");
  const std::string_view name = variable ? variable : "";
  if (!name.empty() && name != "hopper" && name != "portable") {
    reject("FLASH_KERNELS_BACKEND is \"", name, "\"; expected hopper or portable, or nothing");
  }
  return name;
}

}  // namespace flash
