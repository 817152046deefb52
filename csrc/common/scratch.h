#pragma once

#include <cstddef>
#include <forward_list>
#include <vector>

#include "csrc/common/tensor.h"
#include "csrc/common/workspace.h"

namespace flash {

// Temporary memory on the device of a tensor. On the host, where a call may not use its workspace,
// it lasts as long as this object.
class Scratch {
 public:
  Scratch(const Tensor& like, Workspace& workspace)
      : on_host_(like.device == kHost), workspace_(workspace) {}

  void* allocate(size_t bytes) {
    return on_host_ ? blocks_.emplace_front(bytes).data() : workspace_.allocate(bytes);
  }

 private:
  const bool on_host_;
  Workspace& workspace_;
  std::forward_list<std::vector<std::byte>> blocks_;
};

}  // namespace flash
