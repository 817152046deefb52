#pragma once

#include <string>

namespace kernelgen {

struct SplitOutput {
  std::string resources;  // What `ptxas -v` adds: each kernel's registers, memory and spills.
  std::string messages;   // The rest, which is for the user.
};

SplitOutput split_ptxas_log(const std::string& output);

}  // namespace kernelgen
