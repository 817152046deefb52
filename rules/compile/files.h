#pragma once

#include <cstdio>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace kernelgen {

inline std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

// Reads a file and deletes it. One that is missing reads as empty.
inline std::string take_file(const std::string& path) {
  if (!std::ifstream(path)) return "";
  const std::string bytes = read_file(path);
  std::remove(path.c_str());
  return bytes;
}

inline std::vector<std::string> lines_of(const std::string& bytes) {
  std::istringstream text(bytes);
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

inline std::vector<std::string> read_lines(const std::string& path) {
  return lines_of(read_file(path));
}

inline void write_file(const std::string& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path);
}

}  // namespace kernelgen
