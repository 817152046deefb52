#pragma once

#include <string>
#include <vector>

namespace kernelgen {

struct Outcome {
  bool succeeded;
  bool killed;  // The command, or a program that it started, got SIGKILL.
  std::string output;
  double cpu_seconds;
  long peak_kilobytes;  // Of the largest single process.
};

// Runs a command, and collects its standard output and error.
Outcome run(const std::vector<std::string>& command);

}  // namespace kernelgen
