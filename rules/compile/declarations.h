// What the generator found in a unit's own text. codegen/kernelgen/generate/side_files.py writes
// the file, and describes its lines.
#pragma once

#include <map>
#include <stdexcept>

#include "rules/compile/text.h"

namespace kernelgen {

using Settings = std::map<std::string, std::string>;  // The definition of each macro.

struct Include {
  std::string name;  // Empty if a macro gives it.
  bool is_certain;   // It is under no #if.
  Settings macros;   // Those that the point has set by then.
};

// One point of a batch.
struct Member {
  std::string point;
  std::vector<Include> includes;
  std::string words;  // The identifiers in its text.
};

struct Declarations {
  Words names;  // The qualified names that the text defines.
  Settings settings;
  std::vector<Member> members;
  Words moved;  // The qualified names that a batch put into a namespace for each point.
  Words hooks;  // The moved functions that a header could have found through their arguments.
};

inline Declarations parse_declarations(const std::string& text) {
  Declarations result;
  for (const std::string& line : split(text, "\n")) {
    Words fields = split(line, "\t");
    fields.resize(3);
    const std::string &kind = fields[0], &name = fields[1], &value = fields[2];
    Member* member = result.members.empty() ? nullptr : &result.members.back();
    if (kind == "name") {
      result.names.push_back(name);
    } else if (kind == "setting") {
      result.settings[name] += value + '\n';
    } else if (kind == "moved") {
      result.moved.push_back(name);
    } else if (kind == "hook") {
      result.hooks.push_back(name);
    } else if (kind == "point") {
      result.members.push_back({name, {}, value});
    } else if (kind == "include" && member) {
      member->includes.push_back({name, value == "certain", {}});
    } else if (kind == "macro" && member && !member->includes.empty()) {
      member->includes.back().macros[name] = value;
    } else {
      throw std::runtime_error("cannot understand the declaration '" + line + "'");
    }
  }
  return result;
}

}  // namespace kernelgen
