// Finds the declared files that a compile did not depend on. When in doubt it finds none, because
// a needless compile is better than a stale object.
#pragma once

#include <strings.h>

#include "rules/compile/headers.h"

namespace kernelgen {

// Adds the file name that stands between two quotes at a position. Fails if it is no plain literal.
inline bool add_quoted_name(const std::string& text, size_t at, const std::string& open,
                            const std::string& close, WordSet& names) {
  at += std::strspn(text.c_str() + at, " \t");
  if (text.compare(at, open.size(), open) != 0) return false;
  at += open.size();
  const size_t end = search_any(text, "\\\">\n%", at);
  if (end == at || text.compare(end, close.size(), close) != 0) return false;
  names.insert(base_name(text.substr(at, end - at)));
  return true;
}

// Adds the names of the files that a text embeds, which a dependency file may lack. Fails if they
// cannot be known: a macro may build a name, and a file of assembly may include others.
inline bool add_embedded_names(const std::string& text, WordSet& names) {
  for (const char* start : {".inc", ".INC"}) {
    for (size_t at = 0; (at = search(text, start, at)) != kNone; ++at) {
      const std::string word = word_at(text, at + 1);
      const size_t end = at + 1 + word.size();
      if (!strcasecmp(word.c_str(), "include") && is_one_of(text[end], " \t\\\"")) return false;
      if (!strcasecmp(word.c_str(), "incbin") &&
          !add_quoted_name(text, end, "\\\"", "\\\"", names)) {
        return false;
      }
    }
  }
  const std::string word = "embed";
  for (size_t at = 1; (at = search_word(text, word, at)) != kNone; at += word.size()) {
    const size_t before = text.find_last_not_of(" \t", at - 1), after = at + word.size();
    if (before == kNone || text[before] != '#') continue;
    if (!add_quoted_name(text, after, "\"", "\"", names) &&
        !add_quoted_name(text, after, "<", ">", names)) {
      return false;
    }
  }
  return true;
}

// Returns one path to a line.
inline std::string unused_headers(const Words& declared, Headers& headers, const Words& arguments) {
  if (!headers.is_exact()) return "";
  std::string command;
  for (const std::string& argument : arguments) command += argument + '\n';

  WordSet used, embedded;
  if (!add_embedded_names(command, embedded)) return "";
  if (!add_embedded_names(headers.source().text(), embedded)) return "";
  for (const Header& header : headers.all()) {
    if (!add_embedded_names(header.file.text(), embedded)) return "";
    used.insert(header.identity);
  }

  std::string unused;
  for (const std::string& path : declared) {
    const std::string identity = file_identity(path), name = base_name(path);
    if (identity.empty() || used.count(identity) || embedded.count(name)) continue;
    if (!has_word(command, name) && search(command, path) == kNone) unused += path + '\n';
  }
  return unused;
}

}  // namespace kernelgen
