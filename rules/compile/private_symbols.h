// Makes a point behave as if it were alone in the program. docs/symbols.md has the rules.
//
// The linker keeps one copy of each inline function and template instantiation, whichever it meets
// first. But `launch<half, 64>` compiled for sm_80 is not `launch<half, 64>` compiled for sm_90a:
// each starts its own object's kernel. So the symbols of what is private get a suffix. What stays
// shared gets a check, which fails the link if two points define it differently.
#pragma once

#include <cxxabi.h>

#include <cstdlib>

#include "rules/compile/configuration.h"
#include "rules/compile/groups.h"
#include "rules/compile/mangled_name.h"

namespace kernelgen {

struct Unit {
  std::string description;
  bool keeps_names;        // Other code may link to its instantiations.
  const Words& own_names;  // The qualified names that its template defines.
  Headers& headers;
  Configuration& configuration;
};

class SymbolRewriter {
 public:
  SymbolRewriter(ElfFile& elf, const Unit& unit)
      : elf_(elf),
        unit_(unit),
        groups_(elf),
        symbol_count_(elf.symbol_count()),
        suffix_(".point." + digest(unit.description)) {
    for (size_t index = 1; index < symbol_count_; ++index) {
      const std::string name = elf.name(index);
      if (starts_with(name, "_ZGV") && elf.section_of(index)) guards_.insert(name);
    }
  }

  void run() {
    for (const Group& group : groups_.all()) fates_.push_back(fate_of(group));
    while (spread_privacy()) {
    }

    // Everything is worked out before the first name changes.
    Words suffixes(symbol_count_), checks;
    std::string aliases(symbol_count_, false);
    for (size_t index = 0; index < fates_.size(); ++index) {
      const Group& group = groups_.all()[index];
      if (fates_[index] == kChecked) add_checks(group.variable, checks);
      suffixes[group.signature] = suffix_of(index);
    }
    for (size_t index = 1; index < symbol_count_; ++index) {
      const size_t section = elf_.section_of(index), group = groups_.group_of(section);
      if (!section || elf_.is_local(index)) continue;
      if (group != kNone) {
        suffixes[index] = suffix_of(group);
        aliases[index] = keeps_name(group);
      } else if (is_private_outside_groups(index)) {
        suffixes[index] = suffix_;
        aliases[index] = unit_.keeps_names || !starts_with(elf_.name(index), "_ZTH");
      }
    }

    for (size_t index = 1; index < symbol_count_; ++index) {
      if (suffixes[index].empty()) continue;
      if (aliases[index]) elf_.add_weak_alias(index);
      elf_.rename(index, elf_.name(index) + suffixes[index]);
    }
    // Linkers print the section of each definition, so its name says which point that is.
    for (size_t i = 0; i < checks.size(); i += 2) {
      elf_.add_group(checks[i], checks[i + 1], ".rodata.of " + unit_.description + ' ');
    }
  }

 private:
  enum Fate {
    kPrivate,
    kPrivateConstant,  // A header's constant. All that use it define it, so it needs no alias.
    kSharedIfEqual,    // The same, but the points that give it one value have one copy.
    kChecked,
    kLeftAlone,
  };

  static bool is_type_description(const std::string& symbol) { return starts_with(symbol, "_ZTI"); }

  static bool is_table(const std::string& symbol) {
    return starts_with(symbol, "_ZT") && !is_one_of(symbol[3], "ISH");
  }

  bool has_guard(const std::string& symbol) const {
    if (starts_with(symbol, "_ZGR")) return !guards_.empty() && guards_a_temporary(symbol);
    return guards_.count(starts_with(symbol, "_Z")
                             ? "_ZGV" + symbol.substr(2)
                             : "_ZGV" + std::to_string(symbol.size()) + symbol);
  }

  bool guards_a_temporary(const std::string& temporary) const {
    for (const std::string& guard : guards_) {
      if (temporary.compare(4, guard.size() - 4, guard, 4) == 0) return true;
    }
    return false;
  }

  // The name in the template's text that a symbol belongs to, if any.
  std::string own_scope_of(const Name& name) const {
    std::string scope;
    for (const std::string& identifier : name.path) {
      scope += identifier;
      for (const std::string& own : unit_.own_names) {
        if (own == scope) return scope;
      }
      scope += "::";
    }
    return "";
  }

  // A header may have an overload of the template's function, or declare the template's variable.
  bool is_own(const Name& name) {
    const std::string scope = own_scope_of(name);
    if (scope.empty()) return false;
    Header* header = unit_.headers.declarer_of(scope, false);
    return !header || !header->file.uses(name.path.back());
  }

  bool mentions_own_name(const std::string& symbol) const {
    for (const std::string& own : unit_.own_names) {
      const std::string word = own.substr(own.rfind(':') + 1);
      if (search(symbol, std::to_string(word.size()) + word) != kNone) return true;
    }
    return false;
  }

  Fate fate_of(const Group& group) {
    if (!group.variable) return group.has_code ? kPrivate : kLeftAlone;
    const std::string symbol = elf_.name(group.variable);
    if (is_table(symbol)) return kPrivate;
    if (starts_with(symbol, "__") || symbol.find('.') != kNone) return kLeftAlone;
    const Name name = name_of(symbol);
    if (starts_with(symbol, "_ZTS")) return is_own(name) ? kPrivate : kLeftAlone;
    if (is_type_description(symbol)) {
      // Types are compared by the names that their descriptions point to, so a copy does no harm.
      const bool has_bases = elf_.symbol(group.variable).st_size > 2 * sizeof(uint64_t);
      const bool may_differ =
          mentions_own_name(symbol) || (has_bases && unit_.configuration.reaches_a_header());
      return may_differ ? kPrivate : kChecked;
    }
    if (name.is_in_template || is_own(name)) return kPrivate;
    if (starts_with(symbol, "_ZGV")) return kLeftAlone;
    return is_constant(group) ? fate_of_constant(group.variable, name) : kChecked;
  }

  bool is_constant(const Group& group) const {
    const std::string symbol = elf_.name(group.variable);
    return starts_with(symbol, "DW.ref.") || (!group.is_writable && !has_guard(symbol));
  }

  // Code uses a constant for its value, or for its address as a tag. The object does not say which,
  // so this guesses from the constant's size and contents.
  Fate fate_of_constant(size_t variable, const Name& name) {
    const std::vector<Pointer> pointers = groups_.pointers_in(variable);
    const bool is_zero = groups_.bytes_of(variable).empty();
    const bool is_small = elf_.symbol(variable).st_size <= kLargestNumber;
    if (pointers.empty() && !is_zero && is_small) return kSharedIfEqual;
    const bool looks_like_tag =
        pointers.empty() ? is_zero : is_table(elf_.name(pointers[0].symbol));
    const bool is_configured = looks_like_tag
                                   ? unit_.configuration.reaches_header_with(name.path.back())
                                   : unit_.configuration.reaches_a_header();
    if (!is_configured || name.path[0] == "std") return kChecked;
    return pointers.empty() ? kSharedIfEqual : kPrivateConstant;
  }

  // A constant that points to something private is private. Returns whether it found a new one.
  bool spread_privacy() {
    bool has_spread = false;
    for (size_t index = 0; index < fates_.size(); ++index) {
      const Group& group = groups_.all()[index];
      if (fates_[index] < kChecked || !group.variable || !is_constant(group)) continue;
      const std::string symbol = elf_.name(group.variable);
      if (starts_with(symbol, "__")) continue;
      for (const Pointer& pointer : groups_.pointers_in(group.variable)) {
        if (!is_private_target(pointer)) continue;
        fates_[index] = is_type_description(symbol) ? kPrivate : kPrivateConstant;
        has_spread = true;
      }
    }
    return has_spread;
  }

  bool is_private_target(const Pointer& pointer) {
    if (!pointer.section) return false;
    const size_t group = groups_.group_of(pointer.section);
    if (group == kNone) {
      return elf_.is_local(pointer.symbol) ? groups_.is_code(pointer.section)
                                           : is_private_outside_groups(pointer.symbol);
    }
    // An object of an ordinary class with virtual functions, such as an error category, is
    // usually compared by its address.
    const std::string symbol = elf_.name(pointer.symbol);
    if (is_table(symbol)) return name_of(symbol).is_in_template || is_own(name_of(symbol));
    return fates_[group] < kChecked;
  }

  // Two kinds of symbol outside COMDAT groups are private: the function that initialises a private
  // thread_local variable, and an ordinary definition in the template that no header declares.
  bool is_private_outside_groups(size_t index) {
    const std::string symbol = elf_.name(index);
    const Name name = name_of(symbol);
    const bool is_strong = ELF64_ST_BIND(elf_.symbol(index).st_info) == STB_GLOBAL;
    if (!is_strong) return starts_with(symbol, "_ZTH") && (name.is_in_template || is_own(name));
    const std::string scope = unit_.keeps_names ? "" : own_scope_of(name);
    return !scope.empty() && !unit_.headers.declarer_of(scope, false);
  }

  // Demanglers show a suffix of this form as a clone of the function.
  std::string suffix_of(size_t group) const {
    if (fates_[group] != kSharedIfEqual) return fates_[group] < kChecked ? suffix_ : "";
    const size_t variable = groups_.all()[group].variable;
    return ".value." + digest(size_of(variable) + ' ' + groups_.bytes_of(variable));
  }

  // Only the object that has a class's first virtual function need describe the class.
  bool keeps_name(size_t group) const {
    const std::string symbol = elf_.name(groups_.all()[group].variable);
    return fates_[group] == kPrivate && (unit_.keeps_names || is_type_description(symbol));
  }

  std::string size_of(size_t variable) const {
    return std::to_string(elf_.symbol(variable).st_size);
  }

  // Adds pairs of a group's signature, which depends on the definition, and its symbol, which does
  // not. Equal definitions then merge, and different ones define the symbol twice.
  void add_checks(size_t variable, Words& checks) {
    const std::string symbol = elf_.name(variable);
    char* demangled = starts_with(symbol, "_Z")
                          ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                          : nullptr;
    const std::string readable = demangled ? demangled + (" (" + symbol + ")") : symbol;
    std::free(demangled);
    const auto add = [&](const std::string& aspect, const std::string& definition) {
      checks.push_back("kernelgen." + digest(aspect + symbol) + '.' + digest(definition));
      checks.push_back("two points share " + readable + " but give it different " + aspect +
                       "; see docs/symbols.md of rules_kernelgen");
    };
    add("sizes", size_of(variable));
    // How much of an initialiser runs at compile time is up to the compiler.
    if (has_guard(symbol)) {
      add("initialisers", unit_.configuration.settings_behind(name_of(symbol).path));
    } else {
      add("values", groups_.value_of(variable));
    }
  }

  static constexpr size_t kLargestNumber = 16;  // In bytes.

  ElfFile& elf_;
  const Unit& unit_;
  const Groups groups_;
  const size_t symbol_count_;
  const std::string suffix_;
  WordSet guards_;
  Indices fates_;  // A Fate for each group.
};

inline std::string with_private_symbols(const std::string& object, const Unit& unit) {
  const char* const advice =
      ", so its symbols cannot be made private, and a point could run another point's code. "
      "Compile "
      "it without link-time optimisation, or set private_symbols = False on the library if its "
      "points define no name differently.";
  if (!ElfFile::recognises(object)) {
    throw std::runtime_error(std::string("the object is not plain 64-bit ELF") + advice);
  }
  ElfFile elf(object);
  for (size_t index = 1; index < elf.section_count(); ++index) {
    const std::string title = elf.title(index);
    if (starts_with(title, ".gnu.lto_") || title == ".llvm.lto") {
      throw std::runtime_error(std::string("the object holds code for the linker to compile") +
                               advice);
    }
  }
  SymbolRewriter(elf, unit).run();
  return elf.finish();
}

}  // namespace kernelgen
