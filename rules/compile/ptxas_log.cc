#include "rules/compile/ptxas_log.h"

#include <sstream>

namespace kernelgen {
namespace {

// ptxas also gives advice as "info", such as that wgmma was serialised. That is not among these.
bool states_resources(const std::string& line) {
  for (const char* words : {" bytes gmem", ": Compiling entry function ", " bytes stack frame, ",
                            ": Function properties for ", ": Used ", ": Compile time = "}) {
    if (line.find(words) != std::string::npos) {
      return line.rfind("ptxas info", 0) == 0 || line.find(" bytes spill ") != std::string::npos;
    }
  }
  return false;
}

}  // namespace

SplitOutput split_ptxas_log(const std::string& output) {
  SplitOutput split;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    (states_resources(line) ? split.resources : split.messages) += line + '\n';
  }
  return split;
}

}  // namespace kernelgen
