// A check that reports a failure and carries on. main() returns expect::exit_status().
#pragma once

#include <iostream>

// Further arguments are printed on failure, to say which case it was.
#define EXPECT(...) ::expect::check(__FILE__, __LINE__, #__VA_ARGS__, __VA_ARGS__)

namespace expect {

inline int failures = 0;

template <typename... Context>
void check(const char* file, int line, const char* text, bool holds, const Context&... context) {
  constexpr int kMostReports = 20;
  if (holds || ++failures > kMostReports) return;
  std::cerr << file << ":" << line << ": failed EXPECT(" << text << ")";
  ((std::cerr << " " << context), ...);
  std::cerr << "\n";
}

inline int exit_status() { return failures == 0 ? 0 : 1; }

}  // namespace expect
