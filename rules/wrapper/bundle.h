// Unpacks a unit's bundle: the headers that it reads, and the options by which it finds them.
// codegen/kernelgen/toolchain/bundle.py describes the format.
#pragma once

#include <unistd.h>

#include "rules/wrapper/files.h"

namespace kernelgen {

struct Bundle {
  Words options;
  Words paths;
};

// Makes each folder that ends at a slash in `path`.
inline void make_folders(const std::string& path) {
  for (size_t at = 0; (at = path.find('/', at + 1)) != kNone;) {
    mkdir(path.substr(0, at).c_str(), 0777);
  }
}

// A compile without a sandbox sees the user's own files, which must never be written, and other
// compiles that unpack the same ones. `twin` is empty, or another path of the same file.
inline bool place(const std::string& path, const std::string& bytes, const std::string& twin,
                  const std::string& scratch) {
  if (is_file(path)) {
    if (read_file(path) == bytes) return false;
    throw std::runtime_error(path + " changed during the build; build again");
  }
  make_folders(path);
  if (!twin.empty() && link(twin.c_str(), path.c_str()) == 0) return true;
  write_file(scratch, bytes);
  chmod(scratch.c_str(), 0555);
  if (std::rename(scratch.c_str(), path.c_str()) != 0) {
    std::remove(scratch.c_str());
    write_file(path, bytes);  // The two are on different file systems.
  }
  return true;
}

// `scratch` is a path that nothing else uses.
inline Bundle unpack(const std::string& file, const std::string& scratch) {
  const std::string text = read_file(file);
  Bundle bundle;
  std::string bytes, twin;
  for (size_t at = 0; at < text.size();) {
    const size_t space = search(text, " ", at), end = search(text, "\n", at);
    if (end == kNone || space > end) throw std::runtime_error(file + " is damaged");
    const std::string kind = text.substr(at, space - at);
    const std::string value = text.substr(space + 1, end - space - 1);
    at = end + 1;
    if (kind == "option") {
      bundle.options.push_back(value);
    } else if (kind == "folder") {
      make_folders(value + '/');
    } else if (kind == "content") {
      bytes = text.substr(at, std::stoul(value));
      at += bytes.size();
      twin.clear();
    } else {
      if (place(value, bytes, twin, scratch)) twin = value;
      bundle.paths.push_back(value);
    }
  }
  return bundle;
}

}  // namespace kernelgen
