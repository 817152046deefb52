// Reads and writes whole files.
#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <stdexcept>

#include "rules/wrapper/text.h"

namespace kernelgen {

// One file can have many paths, through `..`, include prefixes and the sandbox's links, but it has
// one identity. That is empty for anything but a regular file.
inline std::string file_identity(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const uint64_t numbers[] = {status.st_dev, status.st_ino};
  return std::string(reinterpret_cast<const char*>(numbers), sizeof numbers);
}

inline bool is_file(const std::string& path) { return !file_identity(path).empty(); }

inline std::string read_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) throw std::runtime_error("cannot read " + path);
  std::string bytes;
  char buffer[1 << 16];
  while (const size_t size = std::fread(buffer, 1, sizeof buffer, file)) bytes.append(buffer, size);
  const bool failed = std::ferror(file);
  std::fclose(file);
  if (failed) throw std::runtime_error("cannot read " + path);
  return bytes;
}

inline Words read_lines(const std::string& path) { return split(read_file(path), "\n"); }

// Reads a file and deletes it. One that is missing reads as empty.
inline std::string take_file(const std::string& path) {
  if (!is_file(path)) return "";
  const std::string bytes = read_file(path);
  std::remove(path.c_str());
  return bytes;
}

inline void write_file(const std::string& path, const std::string& bytes) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  const bool written = file && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (!file || std::fclose(file) != 0 || !written) throw std::runtime_error("cannot write " + path);
}

}  // namespace kernelgen
