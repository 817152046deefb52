// Which header includes which, as far as their text and the compiler's list of them tell.
#pragma once

#include <map>

#include "rules/compile/headers.h"

namespace kernelgen {

class IncludeGraph {
 public:
  using Flags = std::string;  // One for each header.

  explicit IncludeGraph(std::vector<Header>& headers) : headers_(headers), is_named_(none()) {
    for (size_t index = 0; index < headers.size(); ++index) {
      by_name_[base_name(headers[index].path)] += std::to_string(index) + ' ';
    }
    for (Header& header : headers) {
      for (const Directive& each : header.file.directives()) {
        if (starts_with(each.keyword, "include")) note(each.name);
      }
    }
  }

  Flags none() const { return Flags(headers_.size(), false); }

  void note(const std::string& name) {
    if (name.empty()) return;
    for (const size_t index : resolve(name)) is_named_[index] = true;
  }

  // The headers that an #include may mean. One that a macro names is one that nothing else names.
  Indices resolve(std::string name) const {
    Indices found;
    for (size_t index = 0; name.empty() && index < headers_.size(); ++index) {
      if (!is_named_[index]) found.push_back(index);
    }
    if (const size_t dots = name.rfind("./"); dots != kNone) name.erase(0, dots + 2);
    const auto same_name = by_name_.find(base_name(name));
    if (same_name == by_name_.end()) return found;
    for (const std::string& number : split(same_name->second, " ")) {
      const size_t index = std::stoul(number);
      if (ends_with('/' + headers_[index].path, name[0] == '/' ? name : '/' + name)) {
        found.push_back(index);
      }
    }
    return found;
  }

  enum Route { kPossibly, kCertainly, kEveryTime };

  // Flags the headers that an #include leads to in some way.
  void follow(const std::string& name, Route route, Flags& flags) {
    Words pending{name};
    while (!pending.empty()) {
      const std::string next = pending.back();
      pending.pop_back();
      const Indices found = resolve(next);
      if (route == kCertainly && (found.size() != 1 || next.empty())) continue;
      for (const size_t index : found) {
        SourceFile& file = headers_[index].file;
        if (flags[index] || (route == kEveryTime && file.has_pragma_once())) continue;
        flags[index] = true;
        for (const Directive& each : file.directives()) {
          if (!starts_with(each.keyword, "include")) continue;
          if (route == kCertainly && !file.conditions_of(each).empty()) continue;
          if (route == kEveryTime && file.is_guarded(each.offset)) continue;
          pending.push_back(each.name);
        }
      }
    }
  }

 private:
  std::vector<Header>& headers_;
  std::map<std::string, std::string> by_name_;  // The indices of the headers with each base name.
  Flags is_named_;
};

}  // namespace kernelgen
