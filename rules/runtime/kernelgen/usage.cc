#include "kernelgen/usage.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <unordered_set>

#include "kernelgen/lookup.h"

namespace kernelgen::internal {
namespace {

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const unsigned char c : text) {
    char escaped[7] = {static_cast<char>(c)};
    if (c < ' ' || c == '"' || c == '\\') std::snprintf(escaped, sizeof escaped, "\\u%04x", c);
    json += escaped;
  }
  return json + '"';
}

std::string json_key(const Table& table, const Value* key) {
  std::string json;
  for (const Axis& axis : table.axes) {
    json += (json.empty() ? "" : ", ") + json_string(axis.name) + ": ";
    if (axis.type == Type::kString) json += json_string(key->text);
    if (axis.type == Type::kInt) json += std::to_string(key->number);
    if (axis.type == Type::kBool) json += key->number ? "true" : "false";
    ++key;
  }
  return "{" + json + "}";
}

// One write to a file opened for appending keeps the lines of several processes whole. The lock
// extends that to NFS; a file system without locks does without.
bool append(const char* path, std::string line) {
  const int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return false;
  flock(file, LOCK_EX);
  char last = '\n';
  const off_t size = lseek(file, 0, SEEK_END);
  if (size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n') line = '\n' + line;
  const bool written = write(file, line.data(), line.size()) == static_cast<ssize_t>(line.size());
  flock(file, LOCK_UN);  // Closing would not release it if another thread has just forked.
  return close(file) == 0 && written;
}

}  // namespace

const char* usage_path() {
  const char* path = std::getenv("KERNELGEN_USAGE_FILE");
  if (!path || !*path) return nullptr;
  char folder[PATH_MAX];
  if (*path == '/' || !getcwd(folder, sizeof folder)) return strdup(path);
  return strdup((folder + std::string("/") + path).c_str());
}

void record_usage(const char* path, const Table& table, const Value* key, int arch,
                  const Row* hit) {
  const Row* row = hit ? hit : search(table, key, arch, Among::kDeclared);
  const std::string line = "{\"version\": 1, \"library\": " + json_string(table.id) +
                           ", \"params\": " + (row ? row->json : json_key(table, key)) +
                           ", \"hit\": " + (hit ? "true" : "false") + "}\n";

  // Never destroyed, since a kernel may be called while the process exits.
  static auto& mutex = *new std::mutex;
  static auto& recorded = *new std::unordered_set<std::string>;
  const std::lock_guard<std::mutex> lock(mutex);
  if (recorded.insert(line).second && !append(path, line)) {
    std::fprintf(stderr, "KERNELGEN_USAGE_FILE: cannot write to %s (%s); the record is %s", path,
                 std::strerror(errno), line.c_str());
  }
}

}  // namespace kernelgen::internal
