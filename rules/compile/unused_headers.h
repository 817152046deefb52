#pragma once

#include <string>
#include <vector>

namespace kernelgen {

// The words after the colon of a rule in Make's syntax.
std::vector<std::string> prerequisites(const std::string& rule);

// The `declared` headers that are not among the files that the compiler `read`, one to a line.
std::string unused_headers(const std::vector<std::string>& declared,
                           const std::vector<std::string>& read);

}  // namespace kernelgen
