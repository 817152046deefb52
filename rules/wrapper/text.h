// Operations on strings. They leave the long loops to libc, which is optimised when this is not.
#pragma once

#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <vector>

namespace kernelgen {

using Words = std::vector<std::string>;
using WordSet = std::set<std::string>;
using Indices = std::vector<size_t>;

constexpr size_t kNone = std::string::npos;
constexpr char kBlanks[] = " \t\r\n\f\v\\";  // A backslash counts, because it joins lines.

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
inline bool is_word_character(char c) {
  return is_lower(c) || is_upper(c) || is_digit(c) || c == '_' || c == '$' || (c & 0x80);
}
inline bool is_one_of(char c, const char* choices) { return c && std::strchr(choices, c); }

// Whether only the compiler and its libraries may use an identifier.
inline bool is_reserved(const std::string& word) {
  return word[0] == '_' && (word[1] == '_' || is_upper(word[1]));
}

inline bool starts_with(const std::string& text, const char* prefix) {
  return std::strncmp(text.c_str(), prefix, std::strlen(prefix)) == 0;
}

inline bool ends_with(const std::string& text, const std::string& suffix) {
  return text.size() >= suffix.size() &&
         text.compare(text.size() - suffix.size(), kNone, suffix) == 0;
}

inline size_t search(const std::string& text, const std::string& part, size_t from = 0) {
  if (from > text.size()) return kNone;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found ? static_cast<const char*>(found) - text.data() : kNone;
}

// The position of the first of some characters, or the size of the text.
inline size_t search_any(const std::string& text, const char* characters, size_t from) {
  for (; from < text.size(); ++from) {
    from += std::strcspn(text.c_str() + from, characters);
    if (text[from]) return from;
  }
  return text.size();
}

// Finds an identifier that is no part of a longer one.
inline size_t search_word(const std::string& text, const std::string& word, size_t from = 0) {
  for (size_t at = from; !word.empty() && (at = search(text, word, at)) != kNone; ++at) {
    if ((at == 0 || !is_word_character(text[at - 1])) &&
        !is_word_character(text[at + word.size()])) {
      return at;
    }
  }
  return kNone;
}

inline bool has_word(const std::string& text, const std::string& word) {
  return search_word(text, word) != kNone;
}

inline size_t skip_blanks(const std::string& text, size_t from) {
  return from < text.size() ? from + std::strspn(text.c_str() + from, kBlanks) : text.size();
}

// The identifier that starts at a position, if any.
inline std::string word_at(const std::string& text, size_t begin) {
  size_t end = begin;
  while (is_word_character(text[end])) ++end;
  return text.substr(begin, end - begin);
}

inline std::string trimmed(const std::string& text) {
  const size_t begin = skip_blanks(text, 0);
  return begin < text.size() ? text.substr(begin, text.find_last_not_of(kBlanks) + 1 - begin) : "";
}

// A separator at the very end starts no further piece.
inline Words split(const std::string& text, const std::string& separator) {
  Words pieces;
  for (size_t begin = 0; begin < text.size();) {
    size_t end = search(text, separator, begin);
    if (end == kNone) end = text.size();
    pieces.push_back(text.substr(begin, end - begin));
    begin = end + separator.size();
  }
  return pieces;
}

inline std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// FNV-1a, in decimal.
inline std::string digest(const std::string& text) {
  uint64_t state = 0xcbf29ce484222325;
  for (const char *c = text.data(), *end = c + text.size(); c != end; ++c) {
    state = (state ^ static_cast<unsigned char>(*c)) * 0x100000001b3;
  }
  return std::to_string(state);
}

}  // namespace kernelgen
