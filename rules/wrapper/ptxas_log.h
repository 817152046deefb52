// Tells ptxas's measurements from the compiler's messages.
#pragma once

#include "rules/wrapper/text.h"

namespace kernelgen {

struct SplitOutput {
  std::string resources;  // What `ptxas -v` adds: each kernel's registers, memory and spills.
  std::string messages;   // The rest, which is for the user.
};

// ptxas also gives advice as "info", such as that wgmma was serialised. That is not among these.
inline bool states_resources(const std::string& line) {
  for (const char* words : {" bytes gmem", ": Compiling entry function ", " bytes stack frame, ",
                            ": Function properties for ", ": Used ", ": Compile time = "}) {
    if (line.find(words) != kNone) {
      return starts_with(line, "ptxas info") || line.find(" bytes spill ") != kNone;
    }
  }
  return false;
}

inline SplitOutput split_ptxas_log(const std::string& output) {
  SplitOutput parts;
  for (const std::string& line : split(output, "\n")) {
    (states_resources(line) ? parts.resources : parts.messages) += line + '\n';
  }
  return parts;
}

}  // namespace kernelgen
