// Refuses a batch in which a point would not see the headers as it would alone.
//
// The generator keeps the points' own names and macros apart, but it does not see the headers.
#pragma once

#include "rules/compile/declarations.h"
#include "rules/compile/include_graph.h"

namespace kernelgen {

// Looks for a macro that differs between points and that a header shows to only one of them.
class MacroCheck {
 public:
  MacroCheck(const std::vector<Member>& members, Headers& headers)
      : members_(members), headers_(headers), all_(headers.all()), graph_(all_) {
    for (const Member& member : members) {
      for (const Include& include : member.includes) graph_.note(include.name);
    }
    repeats_ = graph_.none();
    for (const Member& member : members) {
      reach_.push_back(graph_.none());
      for (const Include& include : member.includes) {
        graph_.follow(include.name, IncludeGraph::kEveryTime, repeats_);
        const std::string& reach = closure(include.name, IncludeGraph::kPossibly);
        for (size_t h = 0; h < all_.size(); ++h) reach_.back()[h] |= reach[h];
      }
    }
    // A header with an include guard is read only for the first point. So are the includes inside
    // it, even those of files that have no guard. Such files are marked as frozen.
    is_frozen_ = graph_.none();
    for (size_t h = 0; h < all_.size(); ++h) {
      for (const Directive& each : all_[h].file.directives()) {
        if (!starts_with(each.keyword, "include")) continue;
        if (!repeats_[h] || all_[h].file.is_guarded(each.offset)) {
          graph_.follow(each.name, IncludeGraph::kPossibly, is_frozen_);
        }
      }
    }
  }

  // The macros that the points set before they include something.
  void check_own_macros() {
    WordSet macros;
    for (const Member& member : members_) {
      for (const Include& include : member.includes) {
        for (const auto& macro : include.macros) macros.insert(macro.first);
      }
    }
    const size_t first = count_read_alike();
    for (const std::string& macro : macros) {
      const Words derived = headers_.derived_from(macro);
      for (size_t h = first; h < all_.size(); ++h) {
        if (!uses_once(h, derived) && !leaks(h, derived)) continue;
        Words values;
        for (const Member& member : members_) values.push_back(value_at(member, macro, h));
        require_agreement(macro, values, h);
      }
    }
  }

  // The macros of the headers that only some of the points include.
  void check_header_macros() {
    WordSet macros;
    for (size_t h = 0; h < all_.size(); ++h) {
      bool is_common = true;
      for (const std::string& reach : reach_) is_common &= reach[h] == reach_[0][h];
      if (is_common || !all_[h].is_declared) continue;
      for (const Directive& each : all_[h].file.directives()) {
        if (each.keyword == "define" && !is_reserved(each.name)) macros.insert(each.name);
      }
    }
    for (const std::string& macro : macros) check_header_macro(macro);
  }

 private:
  const std::string& closure(const std::string& name, IncludeGraph::Route route) {
    std::string& flags = closures_[std::to_string(route) + name];
    if (flags.empty()) graph_.follow(name, route, flags = graph_.none());
    return flags;
  }

  // How many headers the compiler had read before the points' texts first differ.
  size_t count_read_alike() {
    const std::vector<Include>& includes = members_[0].includes;
    if (!headers_.is_exact() || includes.empty()) return 0;
    const Indices opening = graph_.resolve(includes[0].name);
    size_t count = opening.empty() || !includes[0].is_certain ? 0 : opening[0];
    for (size_t i = 0; i < includes.size() && includes[i].is_certain; ++i) {
      for (const Member& other : members_) {
        if (i >= other.includes.size() || other.includes[i].name != includes[i].name ||
            other.includes[i].macros != includes[i].macros) {
          return count;
        }
      }
      const size_t last = closure(includes[i].name, IncludeGraph::kCertainly).rfind(char{true});
      if (last != kNone && last >= count) count = last + 1;
    }
    return count;
  }

  // Whether a header expands one of some macros in a part that the later points do not read again.
  bool uses_once(size_t header, const Words& macros) {
    for (const std::string& macro : macros) {
      if (all_[header].file.uses(macro, repeats_[header] && !is_frozen_[header])) return true;
    }
    return false;
  }

  // Whether a header defines another macro for only some values of these, and never removes it.
  bool leaks(size_t header, const Words& macros) {
    SourceFile& file = all_[header].file;
    for (size_t i = 1; repeats_[header] && i < macros.size(); ++i) {
      int count = 0;
      bool is_conditional = false;
      for (const Directive& each : file.directives()) {
        if (each.name != macros[i]) continue;
        ++count;
        const std::string conditions = file.conditions_of(each);
        for (const std::string& macro : macros) is_conditional |= has_word(conditions, macro);
      }
      for (const Directive& each : headers_.source().directives()) count += each.name == macros[i];
      if (count == 1 && is_conditional) return true;
    }
    return false;
  }

  // The definitions that a point's macro may have when the point first reads a header.
  std::string value_at(const Member& member, const std::string& macro, size_t header) {
    std::string values, last;
    for (const Include& include : member.includes) {
      if (!closure(include.name, IncludeGraph::kPossibly)[header]) continue;
      const auto found = include.macros.find(macro);
      const std::string value = (found == include.macros.end() ? "" : found->second) + '\n';
      if (value != last) values += last = value;
      const bool is_read = closure(include.name, IncludeGraph::kCertainly)[header];
      if (is_read && include.is_certain && !repeats_[header]) break;
    }
    return values;
  }

  struct Definition {
    size_t header;
    std::string text;
    bool is_default;  // It gives way to an earlier one.
    bool repeats;     // Each point that includes the header reads it.
  };

  // What each header leaves a macro defined as.
  std::vector<Definition> definitions_of(const std::string& macro) {
    std::vector<Definition> found;
    for (size_t h = 0; h < all_.size(); ++h) {
      SourceFile& file = all_[h].file;
      if (!has_word(file.text(), macro)) continue;
      Definition last{h, "", false, false};
      for (const Directive& each : file.directives()) {
        if (each.name != macro) continue;
        last.text = each.keyword == "undef" ? "" : last.text + each.text + '\n';
        last.is_default =
            each.parent != kNone && has_word(file.directives()[each.parent].text, macro);
        last.repeats = repeats_[h] && !file.is_guarded(each.offset);
      }
      if (!last.text.empty()) found.push_back(last);
    }
    return found;
  }

  void check_header_macro(const std::string& macro) {
    const std::vector<Definition> definitions = definitions_of(macro);
    const Words derived = headers_.derived_from(macro);
    Words values;
    IncludeGraph::Flags is_read = graph_.none();
    const Definition* in_batch = nullptr;
    for (size_t m = 0; m < members_.size(); ++m) {
      const Definition* alone = nullptr;
      WordSet texts;
      for (const Definition& each : definitions) {
        if (!reach_[m][each.header]) continue;
        texts.insert(each.text);
        if (!alone || !each.is_default) alone = &each;
        const bool is_skipped = is_read[each.header] && !each.repeats;
        if (!in_batch || (!is_skipped && !each.is_default)) in_batch = &each;
        is_read[each.header] = true;
      }
      values.emplace_back();
      for (const std::string& text : texts) values.back() += text;
      if (in_batch && (!alone || alone->text != in_batch->text) && expands(m, derived)) {
        throw std::runtime_error("the point (" + members_[m].point + ") would get the macro " +
                                 macro + " from " + all_[in_batch->header].path +
                                 ", which another point of its batch includes. Take the "
                                 "axes that choose the headers out of `batch`.");
      }
    }
    for (size_t h = 0; h < all_.size(); ++h) {
      if (all_[h].is_declared && uses_once(h, derived)) require_agreement(macro, values, h);
    }
  }

  // Whether a point's text, or a header that is read for its sake, expands one of some macros.
  bool expands(size_t member, const Words& macros) {
    for (const std::string& macro : macros) {
      if (has_word(members_[member].words, macro)) return true;
      for (size_t h = 0; h < all_.size(); ++h) {
        if (reach_[member][h] && all_[h].is_declared && all_[h].file.uses(macro)) return true;
      }
    }
    return false;
  }

  void require_agreement(const std::string& macro, const Words& values, size_t header) const {
    size_t first = kNone;
    for (size_t m = 0; m < members_.size(); ++m) {
      if (!reach_[m][header]) continue;
      if (first == kNone) first = m;
      if (values[m] == values[first]) continue;
      throw std::runtime_error(
          "the points (" + members_[first].point + ") and (" + members_[m].point +
          ") give the macro " + macro + " different definitions, and " + all_[header].path +
          " depends on it. A batch reads that header once, so both would get the first's. Pass "
          "the value as a template argument, or take its axis out of `batch`.");
    }
  }

  const std::vector<Member>& members_;
  Headers& headers_;
  std::vector<Header>& all_;
  IncludeGraph graph_;
  Settings closures_;
  Words reach_;                    // For each point, the headers that it may read.
  IncludeGraph::Flags repeats_;    // A point reads them again, but for their guarded parts.
  IncludeGraph::Flags is_frozen_;  // They are also read inside something that is read once.
};

inline bool includes_differ(const std::vector<Member>& members) {
  for (const Member& member : members) {
    if (member.includes.size() != members[0].includes.size()) return true;
    for (size_t i = 0; i < member.includes.size(); ++i) {
      const Include &one = member.includes[i], &other = members[0].includes[i];
      if (one.name != other.name || one.macros != other.macros) return true;
    }
  }
  return false;
}

[[noreturn]] inline void refuse_name(const std::string& name, const std::string& use) {
  throw std::runtime_error(
      "each point of the batch has its own " + name + ", but " + use +
      ", and would not see the points' definitions. Rename it if the two are unrelated. Otherwise "
      "take the axes that it depends on out of `batch`.");
}

inline void check_batch(const Declarations& declarations, Headers& headers) {
  if (includes_differ(declarations.members)) {
    MacroCheck check(declarations.members, headers);
    check.check_own_macros();
    check.check_header_macros();
  }
  for (const std::string& name : declarations.moved) {
    if (const Header* header = headers.declarer_of(name, true)) {
      refuse_name(name, header->path + " declares that name too");
    }
  }
  for (const std::string& name : declarations.hooks) {
    for (Header& header : headers.all()) {
      if (!header.is_declared) continue;
      for (const Mention& mention : header.file.mentions_of(name)) {
        if (mention.is_unqualified_call()) {
          refuse_name(name, header.path + " calls a function of that name");
        }
      }
    }
  }
}

}  // namespace kernelgen
