// The headers that a compile read, and questions about them. A header is parsed only when it holds
// a word that a question is about.
#pragma once

#include "rules/compile/files.h"
#include "rules/compile/source_file.h"

namespace kernelgen {

struct Header {
  std::string path;
  std::string identity;
  bool is_declared;  // It comes from the library's `deps`, and not from the system.
  SourceFile file;
};

// The words after the colon of a rule in Make's syntax.
inline Words prerequisites(const std::string& rule) {
  Words words(1);
  for (size_t at = rule.find(':') + 1; at < rule.size(); ++at) {
    const size_t special = search_any(rule, " \t\r\n\\$", at);
    words.back().append(rule, at, special - at);
    if ((at = special) == rule.size()) break;
    const char c = rule[at], next = rule[at + 1];
    if ((c == '\\' && is_one_of(next, " #")) || (c == '$' && next == '$')) {
      words.back() += rule[++at];
    } else if (c == '$' || (c == '\\' && !is_one_of(next, "\r\n"))) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

class Headers {
 public:
  // `read` is in the compiler's order. If it is empty, any declared file may have been read.
  Headers(const std::string& source, const Words& declared, const Words& read)
      : source_(read_file(source)), is_exact_(!read.empty()) {
    WordSet declared_identities, seen{file_identity(source)};
    for (const std::string& path : declared) declared_identities.insert(file_identity(path));
    for (const std::string& path : read.empty() ? declared : read) {
      const std::string identity = file_identity(path);
      if (identity.empty()) {
        is_exact_ = false;
      } else if (seen.insert(identity).second) {
        all_.push_back(
            {path, identity, declared_identities.count(identity) > 0, SourceFile(read_file(path))});
      }
    }
  }

  SourceFile& source() { return source_; }
  std::vector<Header>& all() { return all_; }

  // Whether these are just the headers that were read, in the order in which they were first read.
  bool is_exact() const { return is_exact_; }

  // The first header that declares a qualified name at namespace scope, or null.
  Header* declarer_of(const std::string& name, bool count_forward_declarations) {
    const std::string word = name.substr(name.rfind(':') + 1);
    for (Header& header : all_) {
      for (const Mention& mention : header.file.mentions_of(word)) {
        if (mention.is_in_body || mention.space + word != name) continue;
        if (mention.is_forward_declaration() && !count_forward_declarations) continue;
        if (mention.is_declaration() || mention.is_macro_argument()) return &header;
      }
    }
    return nullptr;
  }

  // A macro, then the macros whose definitions use it or depend on it through an #if, and so on.
  Words derived_from(const std::string& macro) {
    Words macros{macro};
    WordSet seen{macro};
    for (size_t next = 0; next < macros.size(); ++next) {
      const std::string word = macros[next];
      for (size_t index = 0; index <= all_.size(); ++index) {
        SourceFile& file = index < all_.size() ? all_[index].file : source_;
        if (!has_word(file.text(), word)) continue;
        for (const Directive& each : file.directives()) {
          if (each.keyword != "define") continue;
          const bool depends =
              has_word(each.text, word) || has_word(file.conditions_of(each), word);
          if (depends && seen.insert(each.name).second) macros.push_back(each.name);
        }
      }
    }
    return macros;
  }

 private:
  SourceFile source_;
  std::vector<Header> all_;
  bool is_exact_;
};

}  // namespace kernelgen
