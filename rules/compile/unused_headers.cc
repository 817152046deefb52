#include "rules/compile/unused_headers.h"

#include <sys/stat.h>

#include <optional>
#include <set>
#include <utility>

namespace kernelgen {
namespace {

// One header can have many paths, through `..`, include prefixes and the sandbox's links.
using FileId = std::pair<dev_t, ino_t>;

std::optional<FileId> file_id(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

}  // namespace

std::vector<std::string> prerequisites(const std::string& rule) {
  std::vector<std::string> words(1);
  for (size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      words.back() += rule[++i];
    } else if (rule[i] != ' ' && rule[i] != '\t' && rule[i] != '\n' && pair != "\\\n") {
      words.back() += rule[i];
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::string unused_headers(const std::vector<std::string>& declared,
                           const std::vector<std::string>& read) {
  std::set<FileId> used;
  for (const std::string& path : read) {
    const std::optional<FileId> id = file_id(path);
    if (!id) return "";  // A needless compile is better than a stale object.
    used.insert(*id);
  }
  std::string unused;
  for (const std::string& path : declared) {
    const std::optional<FileId> id = file_id(path);
    if (id && !used.empty() && !used.count(*id)) unused += path + "\n";
  }
  return unused;
}

}  // namespace kernelgen
