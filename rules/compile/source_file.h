// Reads enough of a C++ file to tell how it uses a name. It does not preprocess, so it sees every
// branch of an #if.
#pragma once

#include "rules/compile/text.h"

namespace kernelgen {

struct Directive {
  std::string keyword;  // Such as "define".
  std::string name;     // The macro that it defines or removes, or the header that it includes.
  std::string text;     // What follows the keyword and the name.
  size_t offset;
  size_t parent;          // The #if, #elif or #else that it is under. That of an #else is its #if.
  size_t end = 0;         // Where the branch that it opens ends.
  bool is_guard = false;  // Its branch defines a macro that it tests, and so is read only once.
};

// One place where code has an identifier.
struct Mention {
  size_t offset;
  std::string heads;   // What comes before each brace that is open.
  std::string space;   // The enclosing namespaces, as in "a::b::".
  bool is_in_body;     // It is inside a class, a function or an initialiser.
  std::string before;  // Its statement up to it.
  std::string after;   // The rest of its statement.

  // Whether the statement looks like a declaration of the identifier.
  bool is_declaration() const {
    int depth = 0;
    for (const char c : before) {
      depth += is_one_of(c, "(<") - is_one_of(c, ")>");
      if (c == '=' && depth == 0) return false;
    }
    return depth == 0 && !before.empty() && is_one_of(after[0], "(;={[:,") &&
           !starts_with(after, "::") &&
           (is_word_character(before.back()) || is_one_of(before.back(), "*&>)"));
  }

  bool is_forward_declaration() const {
    return after == ";" && (ends_with(before, "struct") || ends_with(before, "class"));
  }

  // Whether a macro, which may declare anything, gets the identifier as an argument.
  bool is_macro_argument() const {
    const std::string first = word_at(before, 0);
    for (const char c : first) {
      if (is_lower(c)) return false;
    }
    return !first.empty() && before[first.size()] == '(' && before.find(')') == kNone;
  }

  bool is_unqualified_call() const {
    if (after[0] != '(' || (is_declaration() && !ends_with(before, "return"))) return false;
    return !ends_with(before, ".") && !ends_with(before, "->") && !ends_with(before, "::");
  }
};

class SourceFile {
 public:
  explicit SourceFile(std::string text) : text_(std::move(text)) {}

  const std::string& text() const { return text_; }

  const std::vector<Directive>& directives() {
    parse();
    return directives_;
  }

  bool has_pragma_once() {
    parse();
    return has_pragma_once_;
  }

  // Whether the word occurs outside comments and literals.
  bool mentions(const std::string& word) {
    if (!has_word(text_, word)) return false;
    if (uses(word)) return true;
    for (const Directive& directive : directives_) {
      if (directive.keyword == "define" && has_word(directive.text, word)) return true;
    }
    return false;
  }

  // Whether reading the file would expand a macro of this name. The body of a #define does not.
  bool uses(const std::string& word, bool only_guarded = false) {
    if (!has_word(text_, word)) return false;
    parse();
    for (size_t at = 0; (at = search_word(code_, word, at)) != kNone; ++at) {
      if (!only_guarded || is_guarded(at)) return true;
    }
    for (const Directive& directive : directives_) {
      if (directive.keyword != "define" && directive.keyword != "error" &&
          has_word(directive.text, word) && (!only_guarded || is_guarded(directive.offset))) {
        return true;
      }
    }
    return false;
  }

  bool is_guarded(size_t offset) {
    for (const Directive& each : directives()) {
      if (each.is_guard && each.offset < offset && offset < each.end) return true;
    }
    return false;
  }

  // The text of the conditions that a position is under, without the include guards.
  std::string conditions_at(size_t offset) {
    parse();
    size_t innermost = kNone;
    for (size_t i = 0; i < directives_.size() && directives_[i].offset < offset; ++i) {
      if (offset < directives_[i].end) innermost = i;
    }
    return conditions_from(innermost);
  }

  std::string conditions_of(const Directive& directive) const {
    return conditions_from(directive.parent);
  }

  std::vector<Mention> mentions_of(const std::string& word) {
    std::vector<Mention> found;
    if (!has_word(text_, word)) return found;
    parse();
    Words heads;
    size_t macro = search(code_, "NAMESPACE");
    int opened = 0;  // The namespaces that macros have opened.
    size_t start = 0, next = search_any(code_, "{};", 0);
    for (size_t at = 0; (at = search_word(code_, word, at)) != kNone; ++at) {
      for (; next < at; next = search_any(code_, "{};", start)) {
        if (code_[next] == '{') heads.push_back(trimmed(code_.substr(start, next - start)));
        if (code_[next] == '}' && !heads.empty()) heads.pop_back();
        start = next + 1;
      }
      Mention mention{at,
                      "",
                      "",
                      false,
                      trimmed(code_.substr(start, at - start)),
                      trimmed(rest_of_statement(at + word.size()))};
      for (const std::string& head : heads) enter(mention, head);
      for (; macro < at; macro = search(code_, "NAMESPACE", macro + 1)) opened += opens(macro);
      if (opened > 0) mention.space += "?::";
      found.push_back(mention);
    }
    return found;
  }

 private:
  static void enter(Mention& mention, const std::string& head) {
    mention.heads += head + '\n';
    size_t at = search_word(head, "namespace");
    if (at == kNone) {
      mention.is_in_body |= !ends_with(head, "\"");  // extern "C" opens no scope.
      return;
    }
    at += std::strlen("namespace");
    for (std::string name; !(name = word_at(head, at = skip_blanks(head, at))).empty(); at += 2) {
      mention.space += name + "::";
      at = skip_blanks(head, at + name.size());
      if (head[at] != ':') break;
    }
  }

  // 1 for a position in a word such as CUB_NAMESPACE_BEGIN, and -1 in its counterpart.
  int opens(size_t at) const {
    while (at > 0 && is_word_character(code_[at - 1])) --at;
    const std::string word = word_at(code_, at);
    return (search(word, "BEGIN") != kNone) - (search(word, "END") != kNone);
  }

  std::string rest_of_statement(size_t begin) const {
    size_t end = begin;
    for (int depth = 0; (end = search_any(code_, "{};", end)) < code_.size(); ++end) {
      depth += (code_[end] == '{') - (code_[end] == '}');
      if (depth <= 0) break;
    }
    return code_.substr(begin, end + 1 - begin);
  }

  std::string conditions_from(size_t index) const {
    std::string conditions;
    for (; index != kNone; index = directives_[index].parent) {
      if (!directives_[index].is_guard) conditions += directives_[index].text + '\n';
    }
    return conditions;
  }

  void blank(size_t begin, size_t end) { std::memset(&code_[begin], ' ', end - begin); }

  size_t end_of(const std::string& closer, size_t from) const {
    const size_t at = search(code_, closer, from);
    return at == kNone ? code_.size() : at + closer.size();
  }

  size_t end_of_line(size_t at) const {
    while ((at = search_any(code_, "\n", at + 1)) < code_.size()) {
      if (code_[at - 1] != '\\' && (code_[at - 1] != '\r' || code_[at - 2] != '\\')) break;
    }
    return at;
  }

  // Blanks the literal whose quote is at a position, but for that quote, and returns its end.
  size_t blank_literal(size_t at) {
    size_t begin = at, end = at;
    while (begin > 0 && is_word_character(code_[begin - 1])) --begin;
    if (code_[at] == '\'' && is_digit(code_[begin])) {
      code_[at] = '0';  // It separates digits.
      return at + 1;
    }
    if (code_[at] == '"' && begin < at && at - begin <= 3 && code_[at - 1] == 'R') {
      const size_t open = search_any(code_, "(", at);
      end = end_of(')' + code_.substr(at + 1, open - at - 1) + '"', open);
    } else {
      const char stops[] = {code_[at], '\\', '\n', 0};
      while (code_[end = search_any(code_, stops, end + 1)] == '\\') ++end;
      end += code_[end] == code_[at];
    }
    blank(at + 1, end);
    return end;
  }

  void blank_comments_and_literals() {
    for (size_t at = 0; (at = search_any(code_, "/\"'", at)) < code_.size();) {
      if (code_[at] != '/') {
        at = blank_literal(at);
      } else if (code_[at + 1] == '/') {
        blank(at, end_of_line(at));
      } else if (code_[at + 1] == '*') {
        blank(at, end_of("*/", at + 2));
      } else {
        ++at;
      }
    }
  }

  Directive read_directive(size_t begin, size_t end) const {
    const std::string line = code_.substr(begin, end - begin);
    size_t at = skip_blanks(line, 1);
    Directive directive{word_at(line, at), "", "", begin, kNone};
    at = skip_blanks(line, at + directive.keyword.size());
    if (directive.keyword == "define" || directive.keyword == "undef") {
      directive.name = word_at(line, at);
      at += directive.name.size();
    } else if (starts_with(directive.keyword, "include") && is_one_of(line[at], "\"<")) {
      const size_t first = begin + at + 1;
      directive.name = text_.substr(first, search_any(text_, "\">\n", first) - first);
      return directive;
    }
    directive.text = trimmed(line.substr(at));
    // Literals are blank by now, but two definitions may differ in nothing else.
    if (directive.keyword == "define" && directive.text.find_first_of("\"'") != kNone) {
      directive.text += ' ' + digest(text_.substr(begin + at, end - begin - at));
    }
    return directive;
  }

  void parse() {
    if (code_.size() == text_.size()) return;
    code_ = text_;
    blank_comments_and_literals();
    Indices open;  // The current branch of each #if.
    for (size_t at = 0; (at = search_any(code_, "#", at)) < code_.size();) {
      const size_t end = end_of_line(at);
      Directive directive = read_directive(at, end);
      blank(at, end);
      const std::string& keyword = directive.keyword;
      if (!open.empty()) directive.parent = open.back();
      if (!open.empty() && (keyword == "endif" || starts_with(keyword, "el"))) {
        directives_[open.back()].end = at;
        open.pop_back();
      }
      if (starts_with(keyword, "if") || starts_with(keyword, "el")) {
        open.push_back(directives_.size());
      }
      if (keyword == "define") mark_guard(directive);
      has_pragma_once_ |= keyword == "pragma" && directive.text == "once";
      directives_.push_back(std::move(directive));
    }
  }

  void mark_guard(const Directive& define) {
    if (define.parent == kNone) return;
    Directive& branch = directives_[define.parent];
    const bool is_else = branch.keyword == "else" && branch.parent != kNone;
    branch.is_guard |=
        has_word(is_else ? directives_[branch.parent].text : branch.text, define.name);
  }

  std::string text_;
  std::string code_;  // The text with comments, literals and directives blanked.
  std::vector<Directive> directives_;
  bool has_pragma_once_ = false;
};

}  // namespace kernelgen
