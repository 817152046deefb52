// What the C++ library's demangler says of a symbol.
#pragma once

#include <cxxabi.h>

#include <cstdlib>

#include "rules/wrapper/text.h"

namespace kernelgen {

struct Name {
  Words path;  // The names of its scopes and its own, without any arguments or parameters.
  bool is_in_template = false;

  std::string text() const {
    std::string joined;
    for (const std::string& word : path) joined += (joined.empty() ? "" : "::") + word;
    return joined;
  }
};

// A variable's guard, its temporaries and its thread's initialiser all stand for the variable.
inline std::string variable_behind(const std::string& symbol) {
  if (starts_with(symbol, "_ZGR")) {
    return "_Z" + symbol.substr(4, symbol.find_last_not_of("0123456789", symbol.size() - 2) - 3);
  }
  return starts_with(symbol, "_ZGV") || starts_with(symbol, "_ZTH") ? "_Z" + symbol.substr(4)
                                                                    : symbol;
}

// The demangler gives up on long names. The ABI puts an I after the name of a template.
inline bool starts_with_template(const std::string& symbol) {
  size_t at = symbol.find_first_not_of("_ZNK");
  while (at < symbol.size() && is_digit(symbol[at])) {
    char* end;
    const size_t length = std::strtoul(&symbol[at], &end, 10);
    at = end - symbol.data() + length;
  }
  return at < symbol.size() && symbol[at] == 'I';
}

inline Name name_of(const std::string& symbol) {
  if (!starts_with(symbol, "_Z")) return {{symbol}};
  char* demangled = abi::__cxa_demangle(variable_behind(symbol).c_str(), nullptr, nullptr, nullptr);
  if (!demangled) return {{symbol}, starts_with_template(variable_behind(symbol))};
  const std::string text = demangled;
  std::free(demangled);

  Name name;
  for (size_t at = 0, depth = 0; at < text.size(); ++at) {
    const std::string word = word_at(text, at);
    if (word == "operator") {
      // Its sign may look like a bracket. A conversion has a type there instead.
      const size_t end = search_any(text, "(", at);
      const std::string sign = text.substr(at + word.size(), end - at - word.size());
      const bool has_arguments = ends_with(sign, ">") && search(sign, "<") != kNone;
      name.is_in_template |= !depth && has_arguments && sign != "<=>" && sign[0] != ' ';
      const bool is_lambdas = at >= 3 && text[at - 3] == '}';
      if (!depth && !is_lambdas) name.path.push_back(word);
      at = end - 1;
    } else if (!word.empty()) {
      // A function template's name comes after its return type.
      const bool follows_type = !depth && at && text[at - 1] == ' ' &&
                                !starts_with(symbol, "_ZT") && word != "const" &&
                                word != "volatile";
      if (follows_type) name.path.clear();
      if (!depth && (at == 0 || follows_type || text[at - 1] == ':')) name.path.push_back(word);
      at += word.size() - 1;
    } else {
      name.is_in_template |= !depth && text[at] == '<';
      depth += is_one_of(text[at], "([{<") - (depth && is_one_of(text[at], ")]}>"));
    }
  }
  if (name.path.empty()) name.path.push_back(symbol);
  return name;
}

}  // namespace kernelgen
