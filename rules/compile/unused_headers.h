#pragma once

#include <string>
#include <vector>

namespace kernelgen {

// The `declared` headers that a compiler's dependency file does not name, one to a line.
std::string unused_headers(const std::vector<std::string>& declared, const std::string& depfile);

}  // namespace kernelgen
