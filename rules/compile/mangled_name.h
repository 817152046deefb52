// Reads a symbol of the Itanium C++ ABI as far as is needed to tell whose it is.
//
// A demangler's text would not do: it gives up on long names, and `operator<` looks like a
// template.
#pragma once

#include "rules/compile/text.h"

namespace kernelgen {

struct Name {
  // The identifiers from the outermost scope inwards, up to the first template. An operator, a
  // constructor or a lambda is an empty string.
  Words path;
  bool is_in_template = false;  // Also set when the symbol cannot be read.
};

class NameParser {
 public:
  // A guard variable, a temporary, a type description or a table gets the name of its subject.
  static Name parse(const std::string& symbol) {
    if (!starts_with(symbol, "_Z")) return {{symbol}};
    NameParser parser(symbol);
    parser.at_ = is_one_of(symbol[2], "GT") ? 4 : 2;
    if (starts_with(symbol, "_ZTv")) parser.skip_past('_');  // A thunk has one or two offsets.
    if (starts_with(symbol, "_ZTv") || starts_with(symbol, "_ZTh")) parser.skip_past('_');
    parser.read_name();
    if (parser.name_.path.empty()) parser.stop();
    return parser.name_;
  }

 private:
  explicit NameParser(const std::string& symbol) : symbol_(symbol) {}

  char peek(size_t ahead = 0) const {
    return at_ + ahead < symbol_.size() ? symbol_[at_ + ahead] : 0;
  }
  bool is_done() const { return name_.is_in_template; }
  void stop() { name_.is_in_template = true; }

  bool take(const char* text) {
    for (size_t i = 0; text[i]; ++i) {
      if (peek(i) != text[i]) return false;
    }
    at_ += std::strlen(text);
    return true;
  }

  void skip_past(char end) {
    while (peek() && symbol_[at_++] != end) {
    }
  }

  std::string read_identifier() {
    size_t size = 0;
    while (is_digit(peek()) && size < symbol_.size()) size = size * 10 + (symbol_[at_++] - '0');
    if (size == 0 || !peek(size - 1)) {
      stop();
      return "";
    }
    at_ += size;
    return symbol_.substr(at_ - size, size);
  }

  // A local name is `Z`, a function with its parameters, `E`, and a name. The function may be
  // local.
  void read_name() {
    size_t functions = 0;
    while (take("Z")) ++functions;
    for (read_scoped_name(); functions > 0 && !is_done(); --functions) {
      skip_to_end();
      if (take("s")) return;          // A string literal.
      if (take("d")) skip_past('_');  // A default argument.
      read_scoped_name();
    }
  }

  void read_scoped_name() {
    if (take("N")) {
      while (is_one_of(peek(), "rVKROH")) ++at_;
      while (!is_done() && !take("E")) read_component();
    } else if (!is_done()) {
      if (take("St")) name_.path.push_back("std");
      read_component();
      if (peek() == 'I') stop();
    }
  }

  void read_component() {
    take("M");  // It follows a variable whose initialiser holds a lambda.
    take("L");  // Internal linkage.
    std::string identifier;
    if (is_digit(peek())) {
      identifier = read_identifier();
    } else if (take("St")) {
      identifier = "std";
    } else if (take("DC")) {  // A structured binding goes by its first name.
      identifier = read_identifier();
      skip_to_end();
    } else if (take("cv")) {
      skip_conversion();
    } else if (take("li")) {
      read_identifier();
    } else if (peek() == 'U') {
      skip_piece();
    } else if (is_lower(peek()) || (is_one_of(peek(), "CD") && is_digit(peek(1)))) {
      at_ += 2;
    } else {
      return stop();  // Template arguments, or the abbreviation of one of std's templates.
    }
    name_.path.push_back(identifier);
    while (take("B")) read_identifier();  // ABI tags.
  }

  // The type that an operator converts to may have template arguments, as may the operator.
  void skip_conversion() {
    while (!is_done() && peek() != 'E') {
      const bool is_builtin = is_lower(peek());
      skip_piece();
      if (is_builtin && peek() == 'I') stop();
    }
    if (has_seen_parameter_) stop();
  }

  // Skips types and their closing `E`.
  void skip_to_end() {
    if (++depth_ > kDeepest) stop();
    while (!is_done() && !take("E")) skip_piece();
    --depth_;
  }

  void skip_piece() {
    const char first = peek(), second = peek(1);
    if (!first) return stop();
    if (is_digit(first)) return void(read_identifier());
    ++at_;
    has_seen_parameter_ |= first == 'T';
    if (is_one_of(first, "NIJFXZ") || (first == 'L' && take("_Z"))) {
      skip_to_end();
    } else if (first == 'L') {  // A literal has a type, then a value.
      if (second == 'L') return stop();
      take("St");
      skip_piece();
      if (take("I")) skip_to_end();
      skip_past('E');
    } else if (first == 'U' && is_one_of(second, "lt")) {  // A lambda or an unnamed type.
      if (symbol_[at_++] == 'l') skip_to_end();
      skip_past('_');
    } else if (first == 'D' && is_one_of(second, "vFBU")) {  // A type with a width.
      for (++at_; is_digit(peek());) ++at_;
      ++at_;
    } else if (first == 'D' && is_one_of(second, "tT")) {
      ++at_;
      skip_to_end();
    } else if (first == 'A' || (is_one_of(first, "ST") && !is_lower(second))) {
      skip_past('_');
    } else if (is_one_of(first, "STD") || (is_one_of(first, "C_") && is_digit(second))) {
      ++at_;
    }
  }

  static constexpr int kDeepest = 1000;

  const std::string& symbol_;
  size_t at_ = 0;
  int depth_ = 0;
  bool has_seen_parameter_ = false;
  Name name_;
};

// A kernel's host stub, such as nvcc's `__device_stub__Z4kernPi`, gets the name of the kernel.
inline Name name_of(const std::string& symbol) {
  Name name = NameParser::parse(symbol);
  const char stub[] = "__device_stub__";
  if (name.path.empty() || !starts_with(name.path.back(), stub)) return name;
  name.path.back().erase(0, std::strlen(stub));
  const std::string& kernel = name.path.back();
  const bool is_mangled = kernel[0] == 'Z' && (is_digit(kernel[1]) || kernel[1] == 'N');
  return is_mangled ? NameParser::parse('_' + kernel) : name;
}

}  // namespace kernelgen
