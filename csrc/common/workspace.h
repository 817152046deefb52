#pragma once

#include <stddef.h>

namespace flash {

// The caller's source of temporary device memory.
class Workspace {
 public:
  // Returns `bytes` of device memory, aligned to 16 bytes, or throws. The memory must stay valid
  // until the work that the call puts on its stream has run.
  virtual void* allocate(size_t bytes) = 0;

 protected:
  ~Workspace() = default;
};

}  // namespace flash
