// What the preprocessor wrote, file by file, and searches for words in it. A search says only that
// a file may declare a name. Where it finds several, or none, the user is asked.
#pragma once

#include "rules/wrapper/files.h"

namespace kernelgen {

struct FileText {
  std::string path;
  std::string identity;  // Empty for the source itself.
  std::string text;
  Indices starts;  // Where in `text` each reading of the file starts.
  bool is_system;
  size_t source_before;  // How much of the source's text comes before this file.
};

// The source is first. The markers' flags are followed, since #line can change their names.
inline std::vector<FileText> by_file(const std::string& output) {
  std::vector<FileText> files(1);
  Indices open{0};
  for (size_t at = 0, end; at < output.size(); at = end + 1) {
    end = search_any(output, "\n", at);
    if (output.compare(at, 2, "# ") != 0 || !is_digit(output[at + 2])) {
      if (end > at) files[open.back()].text.append(output, at, end + 1 - at);
      continue;
    }
    const size_t first = output.find('"', at) + 1, last = output.rfind('"', end);
    if (output.compare(last, 3, "\" 2") == 0 && open.size() > 1) open.pop_back();
    if (output.compare(last, 3, "\" 1") != 0) continue;
    const std::string path = output.substr(first, last - first), identity = file_identity(path);
    size_t index = 0;
    while (index < files.size() && files[index].identity != identity) ++index;
    const bool is_system = output.compare(last, 5, "\" 1 3") == 0;
    if (index == files.size()) {
      files.push_back({path, identity, "", {}, is_system, files[0].text.size()});
    }
    files[index].starts.push_back(files[index].text.size());
    open.push_back(index);
  }
  return files;
}

// Leaves out what depends on how a file was reached: spacing, and `./` in the value of __FILE__.
inline std::string squeezed(const std::string& text) {
  std::string result;
  for (const char c : text) {
    if (c == '/' && ends_with(result, ".")) {
      result.pop_back();
    } else if (c > ' ' || c < 0) {
      result += c;
    }
  }
  return result;
}

// A file without a guard may be read any number of times.
inline WordSet readings_of(const FileText& file) {
  WordSet readings;
  for (size_t at = file.starts.size(), end = file.text.size(); at--; end = file.starts[at]) {
    readings.insert(squeezed(file.text.substr(file.starts[at], end - file.starts[at])));
  }
  readings.erase("");
  return readings;
}

// The text before each brace that is open at a position, such as `namespace a` and `int f()`.
inline std::string heads_around(const std::string& text, size_t at) {
  std::string heads;
  for (size_t depth = 0; at && (at = text.find_last_of("{}", at - 1)) != kNone;) {
    if (text[at] == '}' || depth) {
      depth += text[at] == '}' ? 1 : -1;
    } else if (at) {
      const size_t begin = text.find_last_of(";{}", at - 1) + 1;
      const std::string head = trimmed(text.substr(begin, at - begin));
      if (!ends_with(head, "\"")) heads += head + '{';  // `extern "C"` opens no scope.
    }
  }
  return heads;
}

// The text that leads up to a position within its statement, without what is in brackets. In
// `inline int a = 1, b` it reaches over the initialiser, and in `inline int (*c)()` over the `(`.
inline std::string lead_of(const std::string& text, size_t at) {
  std::string lead;
  for (size_t depth = 0; at--;) {
    const char c = text[at];
    const bool is_listed = lead.find(',') != kNone;
    const bool has_words = lead.find_first_not_of(" \t\n*&") != kNone;
    if (!depth && (is_one_of(c, ";{[") || (c == '=' && !is_listed))) break;
    if (!depth && c == '(' && (has_words || lead.find_first_of("*&") == kNone)) break;
    if (!depth && c == '}' && has_words && !is_listed) break;
    if (!depth) lead.insert(0, 1, c);
    depth += is_one_of(c, ")]}") - (depth && is_one_of(c, "([{"));
  }
  return lead;
}

inline bool is_extern(const std::string& text, size_t at) {
  return has_word(lead_of(text, at), "extern");
}

// A variable that several objects may define is declared after one of these keywords.
inline bool is_after_keyword(const std::string& text, size_t at) {
  const std::string lead = lead_of(text, at);
  return has_word(lead, "static") || has_word(lead, "inline") || has_word(lead, "extern") ||
         has_word(lead, "thread_local");
}

// Whether a word stands as in `int word(...);`, and not as in a call or a definition.
inline bool is_like_prototype(const std::string& text, size_t at) {
  const size_t next = skip_blanks(text, at + word_at(text, at).size());
  if (text[next] != '(' || text[search_any(text, ";{", next)] != ';') return false;
  if (is_one_of(text[skip_blanks(text, next + 1)], "*&")) return false;  // As in `void (*f)();`.
  const std::string lead = trimmed(lead_of(text, at));
  return !lead.empty() && (is_word_character(lead.back()) || is_one_of(lead.back(), "*&>")) &&
         !has_word(lead, "return") && !has_word(lead, "else") && !ends_with(lead, "->");
}

using PlaceTest = bool (*)(const std::string& text, size_t at);

// Whether a text has a word at a place that passes a test.
inline bool has_place(const std::string& text, const std::string& word, PlaceTest test) {
  for (size_t at = 0; (at = search_word(text, word, at)) != kNone; ++at) {
    if (test(text, at)) return true;
  }
  return false;
}

// The same for the last word of a qualified name, with the others around that place.
inline bool has_place(const std::string& text, const Words& path, PlaceTest test) {
  for (size_t at = 0; (at = search_word(text, path.back(), at)) != kNone; ++at) {
    if (!test(text, at)) continue;
    const std::string heads = heads_around(text, at), around = heads + lead_of(text, at);
    bool fits = path.size() > 1 || heads.empty();
    for (size_t scope = 0; scope + 1 < path.size(); ++scope) fits &= has_word(around, path[scope]);
    if (fits) return true;
  }
  return false;
}

inline WordSet words_in(const std::string& text) {
  WordSet words;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string word = word_at(text, at);
    if (!word.empty() && !is_digit(word[0]) && !is_reserved(word)) words.insert(word);
    at += word.size();
  }
  return words;
}

}  // namespace kernelgen
