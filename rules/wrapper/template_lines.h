// Says which line of the template a compiler's message is about.
#pragma once

#include <cstdlib>

#include "rules/wrapper/files.h"

namespace kernelgen {

// `origins` has a text such as "k.j2:8", or none, for each line of the source. g++ and clang write
// a place as `source:10`, and nvcc as `source(10)`.
inline std::string with_origins(const std::string& messages, const std::string& source,
                                const Words& origins) {
  std::string result;
  for (const std::string& line : split(messages, "\n")) {
    result += line;
    const size_t at = search(line, source);
    if (at != kNone && is_one_of(line[at + source.size()], ":(")) {
      const size_t index = std::strtoul(line.c_str() + at + source.size() + 1, nullptr, 10) - 1;
      if (index < origins.size() && !origins[index].empty()) {
        result += " [from " + origins[index] + "]";
      }
    }
    result += '\n';
  }
  return result;
}

// The origins are no input of the compile, or an edited remark would compile every point again.
// They lie beside the file that a sandbox's link leads to, and a remote worker does without them.
inline std::string with_template_lines(const std::string& messages, const std::string& source) {
  char* real = messages.empty() ? nullptr : realpath(source.c_str(), nullptr);
  if (!real) return messages;
  const std::string path = std::string(real) + ".lines";
  std::free(real);
  return is_file(path) ? with_origins(messages, source, read_lines(path)) : messages;
}

}  // namespace kernelgen
