// How a point's macros reach the headers that it reads.
#pragma once

#include "rules/compile/declarations.h"
#include "rules/compile/headers.h"

namespace kernelgen {

class Configuration {
 public:
  Configuration(Headers& headers, const Settings& of_template, const Words& arguments)
      : headers_(headers) {
    bool expects_macro = false;
    for (const std::string& argument : arguments) {
      // One argument may pass several on to another program, as in -Xcompiler=-DA,-DB.
      for (size_t at = 0; at < argument.size(); at = search_any(argument, ",= ", at) + 1) {
        const std::string piece = argument.substr(at, search_any(argument, ",= ", at) - at);
        const bool is_short = starts_with(piece, "-D") || starts_with(piece, "-U");
        if (expects_macro) set(argument.substr(at));
        if (is_short && piece.size() > 2) set(argument.substr(at + 2));
        expects_macro = (is_short && piece.size() == 2) || piece == "--define-macro" ||
                        piece == "--undefine-macro";
      }
    }
    for (const auto& setting : of_template) settings_[setting.first] += setting.second;
  }

  // Whether a header of the library's `deps` mentions anything that the point sets.
  bool reaches_a_header() { return !reached().empty(); }

  // Whether one of those headers also has an identifier.
  bool reaches_header_with(const std::string& word) {
    for (const size_t index : reached()) {
      if (headers_.all()[index].file.uses(word)) return true;
    }
    return false;
  }

  // The point's settings that the declaration of a header's variable depends on, as text.
  std::string settings_behind(const Words& path) {
    if (path.empty() || !reaches_a_header()) return "";
    const std::string code = declaration_of(path);
    std::string result;
    for (const auto& setting : settings_) {
      if (has_any(code, split(derived_[setting.first], " "))) {
        result += setting.first + ' ' + setting.second;
      }
    }
    return result;
  }

 private:
  // Takes `NAME` or `NAME=value`. Those that toolchains set for a whole build configure no point.
  void set(const std::string& definition) {
    const std::string name = word_at(definition, 0);
    if (name.empty() || is_reserved(name) || name == "NDEBUG") return;
    const std::string value = definition.substr(name.size());
    settings_[name] = (value.empty() ? "1" : value.substr(value[0] == '=')) + '\n';
  }

  static bool has_any(const std::string& text, const Words& words) {
    for (const std::string& word : words) {
      if (has_word(text, word)) return true;
    }
    return false;
  }

  const Indices& reached() {
    if (derived_.size() == settings_.size()) return reached_;
    Words macros;
    for (const auto& setting : settings_) {
      for (const std::string& macro : headers_.derived_from(setting.first)) {
        derived_[setting.first] += macro + ' ';
        macros.push_back(macro);
      }
    }
    for (size_t index = 0; index < headers_.all().size(); ++index) {
      Header& header = headers_.all()[index];
      bool is_reached = false;
      for (size_t i = 0; header.is_declared && !is_reached && i < macros.size(); ++i) {
        is_reached = header.file.mentions(macros[i]);
      }
      if (is_reached) reached_.push_back(index);
    }
    return reached_;
  }

  // The statement that declares a variable, and those of the constants that it names. If there are
  // several, the conditions that choose among them count too.
  std::string declaration_of(const Words& path) {
    const std::string parent = path.size() > 1 ? path[path.size() - 2] : "";
    std::string code, conditions;
    int count = 0;
    for (Header& header : headers_.all()) {
      if (!header.is_declared) continue;
      for (const Mention& mention : header.file.mentions_of(path.back())) {
        const bool is_in_scope = path.size() == 1
                                     ? !mention.is_in_body
                                     : parent.empty() || has_word(mention.heads, parent);
        if (is_in_scope && mention.is_declaration() &&
            has_any(mention.before, {"static", "inline", "thread_local"})) {
          code += mention.before + ' ' + mention.after + '\n';
          conditions += header.file.conditions_at(mention.offset);
          ++count;
        }
      }
    }
    if (count > 1) code += conditions;

    WordSet seen;
    for (size_t at = 0; at < code.size(); ++at) {
      const std::string word = word_at(code, at);
      at += word.size();
      if (!word.empty() && seen.insert(word).second) code += values_of_constant(word);
    }
    return code;
  }

  std::string values_of_constant(const std::string& name) {
    std::string code;
    for (const size_t index : reached_) {
      for (const Mention& mention : headers_.all()[index].file.mentions_of(name)) {
        if (mention.after[0] == '=' && mention.is_declaration() &&
            has_any(mention.before, {"constexpr", "const"})) {
          code += mention.after + '\n';
        }
      }
    }
    return code;
  }

  Headers& headers_;
  Settings settings_;
  Settings derived_;  // For each setting, the macros that depend on it, with spaces between them.
  Indices reached_;   // The headers that mention any of those.
};

}  // namespace kernelgen
