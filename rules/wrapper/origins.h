// Asks the compiler where a variable comes from, and whether the point has a say in it.
//
// A header is *configured* if it is not the same in the unit as when it is compiled alone. Nothing
// here runs for an object that has no variables to share.
#pragma once

#include <map>

#include "rules/wrapper/compiler.h"
#include "rules/wrapper/preprocessed.h"
#include "rules/wrapper/symbol_name.h"

namespace kernelgen {

struct Origin {
  bool is_own = false;         // The template defines it.
  std::string doubt;           // Why the point may have a say in it, or nothing.
  bool is_configured = false;  // Something outside its header changes what that header reads.
  bool is_rewritten = false;   // Macros change the text of that header itself.
  std::string definition;      // Equal for two points if they define it alike.
};

class Origins {
 public:
  // `headers` are the paths of the user's own. `defined` has the unit's ordinary definitions.
  Origins(const Compiler& compiler, const Words& headers, const Words& defined,
          bool has_own_options)
      : compiler_(compiler), headers_(headers), defined_(defined), has_options_(has_own_options) {}

  Origin of(const Name& name, bool is_constant) {
    const Indices homes = homes_of(name);
    Origin origin;
    if (homes.empty()) {
      origin.doubt = "the preprocessor does not show where it is defined";
    } else if (homes[0] == 0) {
      origin.is_own = homes.size() == 1;
      if (!origin.is_own) origin.doubt = "both the template and " + path(homes[1]) + " declare it";
    }
    for (size_t at = 0; at < homes.size() && homes[0] && origin.doubt.empty(); ++at) {
      if (unit_[homes[at]].is_system && !is_users(unit_[homes[at]])) continue;
      const size_t key = 2 * homes[at] + is_constant;
      if (!known_.count(key)) known_[key] = examine(homes[at], is_constant);
      if (origin.definition.empty() || known_[key].is_configured || !known_[key].doubt.empty()) {
        origin = known_[key];
      }
    }
    return origin;
  }

  // Whether a header of the user's may declare an ordinary function or variable.
  bool is_declared(const Name& name) {
    for (size_t at = raw_.empty() ? 0 : kNone; at < headers_.size(); ++at) {
      raw_ += read_file(headers_[at]) + '\n';
    }
    if (!has_word(raw_, name.path.back())) return false;
    for (size_t index = 1; index < unit().size(); ++index) {
      const std::string& text = unit_[index].text;
      if (is_users(unit_[index]) && (has_place(text, name.path, is_like_prototype) ||
                                     has_place(text, name.path, is_after_keyword) ||
                                     (name.is_in_template && has_word(text, name.path.back())))) {
        return true;
      }
    }
    return false;
  }

 private:
  std::string path(size_t file) const {
    const std::string& spelled = unit_[file].path;
    return starts_with(spelled, "./") ? spelled.substr(2) : spelled;
  }

  bool is_users(const FileText& file) {
    if (identities_.empty()) {
      for (const std::string& header : headers_) identities_.insert(file_identity(header));
    }
    return !file.identity.empty() && identities_.count(file.identity);
  }

  const std::vector<FileText>& unit() {
    if (unit_.empty()) unit_ = by_file(compiler_.preprocess_source(true));
    return unit_;
  }

  // The files that may define a name. Only the surest evidence that there is counts, and the
  // template and the user's headers come before the toolchain's.
  Indices homes_of(const Name& name) {
    Indices by_evidence[6];
    for (size_t index = 0; index < unit().size(); ++index) {
      const std::string &text = unit_[index].text, &word = name.path.back();
      if (!has_word(text, word)) continue;
      const size_t rank = has_place(text, name.path, is_after_keyword) ? 0
                          : has_place(text, word, is_after_keyword)    ? 2
                                                                       : 4;
      by_evidence[rank + (index && !is_users(unit_[index]))].push_back(index);
    }
    for (const Indices& homes : by_evidence) {
      if (!homes.empty()) return homes;
    }
    return {};
  }

  static WordSet readings_among(const std::vector<FileText>& files, const FileText& file) {
    for (const FileText& other : files) {
      if (other.identity == file.identity) return readings_of(other);
    }
    return {};
  }

  // A header, or else the first of the user's files among `others`, if it is otherwise in the unit.
  std::string first_changed(size_t home, const std::vector<FileText>& others) {
    if (readings_among(others, unit_[home]) != readings_of(unit_[home])) return path(home);
    for (const FileText& file : others) {
      if (!is_users(file)) continue;
      const WordSet there = readings_of(file), here = readings_among(unit_, file);
      if (there.empty() && !here.empty() && file.starts.size() == 1) return base_name(file.path);
      for (const std::string& reading : there) {
        if (!here.count(reading)) return base_name(file.path);
      }
    }
    return "";
  }

  // Whether neither the template nor an option can have changed any header.
  bool is_untouched(size_t home) {
    if (unit_[home].source_before || compiler_.source_sets_macros()) return false;
    if (!compiler_.options_set_macros()) return true;
    if (plain_.empty()) plain_ = by_file(compiler_.preprocess_source(false));
    return first_changed(home, plain_).empty();
  }

  // A name by which the template's code can reach into a header's `text`.
  std::string name_from_template(size_t home, const std::string& text, bool is_constant) const {
    static const std::string kKeywords =
        "auto bool char class const constexpr double enum extern false float inline int long "
        "namespace return short signed size_t static std struct template true typedef typename "
        "unsigned using void";
    const std::string& source = unit_[0].text;
    for (const std::string& word : words_in(source.substr(0, unit_[home].source_before))) {
      if (has_word(text, word) && !has_word(kKeywords, word)) return word;
    }
    if (is_constant) return "";
    for (const std::string& symbol : defined_) {
      const std::string word = name_of(symbol).path.back();
      if (has_place(text, word, is_like_prototype) || has_place(text, word, is_extern)) return word;
    }
    for (const std::string& word : words_in(source)) {
      if (has_place(source, word, is_after_keyword) && has_place(text, word, is_like_prototype)) {
        return word;
      }
    }
    return "";
  }

  // The text of the user's files that come before a header, and that it does not include.
  std::string text_before(size_t home, const std::vector<FileText>& alone) {
    std::string text;
    for (size_t index = 1; index < home; ++index) {
      if (is_users(unit_[index]) && readings_among(alone, unit_[index]).empty()) {
        text += unit_[index].text;
      }
    }
    return text;
  }

  Origin examine(size_t home, bool is_constant) {
    const std::string header = path(home);
    Origin origin;
    if (is_constant && is_untouched(home)) return origin;
    const std::vector<FileText> alone = by_file(compiler_.preprocess_header(header, true));
    const std::vector<FileText> plain = compiler_.options_set_macros()
                                            ? by_file(compiler_.preprocess_header(header, false))
                                            : alone;
    std::string contents = read_file(header), text = unit_[home].text;
    for (const FileText& file : alone) {
      if (!is_users(file) || file.identity == unit_[home].identity) continue;
      contents += read_file(file.path);
      for (const FileText& here : unit_) text += here.identity == file.identity ? here.text : "";
    }

    const std::string by_earlier = first_changed(home, alone), by_any = first_changed(home, plain);
    const std::string name = name_from_template(home, text, is_constant);
    const std::string earlier = text_before(home, alone);
    const bool may_lean = !is_constant && (unit_[home].source_before || !earlier.empty());
    const bool leans = may_lean && name.empty() && !compiler_.compiles_header(header);
    origin.is_configured = !by_earlier.empty() || !by_any.empty() || !name.empty();
    origin.is_rewritten = by_earlier == header || by_any == header;
    // Compilers preprocess one text differently, so the files themselves are compared if they can
    // be. What only other headers or the library's options change is left for the link to compare.
    origin.definition = digest(contents + (origin.is_configured ? squeezed(text) : "") +
                               (leans ? squeezed(earlier) : ""));
    if (!by_earlier.empty() && compiler_.source_sets_macros()) {
      origin.doubt = "the template's macros may change the text of " + by_earlier;
    } else if (by_any != by_earlier && has_options_) {
      origin.doubt = "the point has _copts, and macros from options change " + by_any;
    } else if (!name.empty()) {
      origin.doubt = header + " may use the template's `" + name + "`";
    } else if (leans && unit_[home].source_before) {
      origin.doubt = header + " does not compile alone, so it may use the template's code";
    }
    return origin;
  }

  const Compiler& compiler_;
  const Words &headers_, &defined_;
  const bool has_options_;
  std::vector<FileText> unit_, plain_;  // The second is without the macros of the options.
  WordSet identities_;
  std::string raw_;  // All the user's headers, as they are written.
  std::map<size_t, Origin> known_;
};

}  // namespace kernelgen
