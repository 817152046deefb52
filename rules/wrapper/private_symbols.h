// Makes a point behave as if it were alone in the program. docs/symbols.md has the rules.
//
// The linker keeps one copy of each inline function and template instantiation, whichever it meets
// first. But `launch<half, 64>` compiled for sm_80 is not `launch<half, 64>` compiled for sm_90a:
// each starts its own object's kernel. So the symbols of what is private get a suffix. What stays
// shared gets a check, which fails the link if two points define it differently.
#pragma once

#include "rules/wrapper/edits.h"
#include "rules/wrapper/origins.h"

namespace kernelgen {

struct Unit {
  std::string description;
  bool keeps_names;  // Other code may link to its instantiations.
  bool has_own_options;
  Words state;  // The library's attribute, as `name=private` or `name=shared`.
  Words headers;
  const Compiler& compiler;
};

class Isolation {
 public:
  Isolation(const ElfFile& elf, const Unit& unit)
      : elf_(elf),
        unit_(unit),
        origins_(unit.compiler, unit.headers, ordinary_, unit.has_own_options) {}

  Edits edits() {
    // A group is kept or dropped whole, so its symbols all follow the variable that it is for.
    Indices variable_of(elf_.symbol_count());
    for (size_t index = 1; index < elf_.symbol_count(); ++index) {
      if (!is_exported(index)) continue;
      const std::string symbol = elf_.name(index);
      const size_t group = elf_.group_of(index);
      if (starts_with(symbol, "_ZGV")) guarded_.insert(name_of(symbol).text());
      if (is_ordinary(index) && !is_unique(symbol)) ordinary_.push_back(symbol);
      if (group && !elf_.is_code(index) && (!variable_of[group] || index == group)) {
        variable_of[group] = index;
      }
    }
    for (size_t index = 1; index < elf_.symbol_count(); ++index) {
      if (!is_exported(index)) continue;
      const size_t group = elf_.group_of(index);
      const size_t leader = variable_of[group] ? variable_of[group] : index;
      const Fate fate = fate_of(leader);
      if (fate == kShared) continue;
      // Demanglers show a suffix of this form as a clone of the function.
      const std::string suffix =
          fate == kByValue ? ".value." + digest(size_of(leader) + ' ' + elf_.bytes_of(leader))
                           : ".point." + digest(unit_.description);
      for (const std::string& name : {elf_.name(index), elf_.name(group)}) {
        if (!name.empty()) edits_.renamed[name] = name + suffix;
      }
      if (fate == kAliased) edits_.aliases[elf_.name(index)] = elf_.title(elf_.section_of(index));
    }
    if (!doubts_.empty()) throw std::runtime_error(refusal());
    return edits_;
  }

 private:
  enum Fate {
    kShared,
    kByValue,  // The points that give a constant one value have one copy.
    kPrivate,
    kAliased,  // Private, with its usual name as a weak alias.
  };

  bool is_exported(size_t index) const { return elf_.section_of(index) && !elf_.is_local(index); }
  bool is_ordinary(size_t index) const { return !elf_.group_of(index) && !elf_.is_weak(index); }
  std::string size_of(size_t index) const { return std::to_string(elf_.symbol(index).st_size); }
  Fate own_fate() const { return unit_.keeps_names ? kAliased : kPrivate; }

  // No other point has a name with this one's symbol in it, or one that the toolchain has made up.
  static bool is_unique(const std::string& symbol) {
    const size_t at = search(symbol, "kg_");
    if (at != kNone && (at == 0 || !is_lower(symbol[at - 1]))) return true;
    return starts_with(symbol, "__") && !starts_with(symbol, "__device_stub");
  }

  // The second kind is nvcc's, for relocatable code. A name that starts with _Z was not demangled.
  static bool is_toolchains(const Name& name) {
    const std::string &first = name.path[0], &last = name.path.back();
    return first == "std" || (starts_with(first, "hostRef") && ends_with(first, "Linkage")) ||
           (is_reserved(first) && !starts_with(first, "_Z")) || last == "__func__" ||
           last == "__PRETTY_FUNCTION__";
  }

  Fate fate_of(size_t index) {
    const std::string symbol = elf_.name(index);
    if (is_ordinary(index)) {
      return unit_.keeps_names || is_unique(symbol) ? kShared : fate_of_ordinary(symbol);
    }
    if (elf_.group_of(index) && elf_.is_code(index) && !starts_with(symbol, "_ZTH")) {
      // The entry's helper is unique, and often the only such function of a small point.
      return search(symbol, "_expectedI") != kNone && is_unique(symbol) ? kShared : own_fate();
    }
    // Types are compared by the name that their description points to, so only that is shared.
    if (starts_with(symbol, "DW.ref._ZTI")) return kPrivate;
    if (starts_with(symbol, "_ZTI")) return kAliased;
    if (starts_with(symbol, "_ZTS") || search(symbol, ".") != kNone) return kShared;
    if (starts_with(symbol, "_ZT") && !starts_with(symbol, "_ZTH")) return own_fate();
    return fate_of_variable(index, symbol);
  }

  // What a header declares is there for other code, where it may have to outrank a weak default.
  Fate fate_of_ordinary(const std::string& symbol) {
    const Name name = name_of(symbol);
    if (declared(name) == "private") return kAliased;
    const bool is_allocator = starts_with(symbol, "_Zn") || starts_with(symbol, "_Zd");
    if (declared(name) == "shared" || is_allocator) return kShared;
    if (!origins_.is_declared(name)) return kAliased;
    edits_.checks["two points define " + name.text() + " (" + symbol +
                  "), which a header declares; define it in one, or " + advice(name)] =
        unit_.description;
    return kShared;
  }

  // The longest entry counts that names the variable or one of its scopes.
  std::string declared(const Name& name) const {
    for (Name scope = name; !scope.path.empty(); scope.path.pop_back()) {
      for (const std::string& entry : unit_.state) {
        if (starts_with(entry, (scope.text() + '=').c_str())) return split(entry, "=").back();
      }
    }
    return "";
  }

  // nvcc emits many constants that nothing uses.
  bool is_used(size_t index) {
    if (used_.empty()) {
      used_.resize(elf_.section_count());
      for (size_t section = 1; section < used_.size(); ++section) {
        for (const size_t target : elf_.targets_of(section)) used_[elf_.section_of(target)] = true;
      }
    }
    return used_[elf_.section_of(index)];
  }

  // A pointer to a virtual table does not count, since an error category is known by its address.
  bool points_to_own_code(size_t index, size_t depth = 0) const {
    for (const size_t target : elf_.targets_of(elf_.section_of(index))) {
      const std::string symbol = elf_.name(target);
      if (!elf_.section_of(target)) continue;
      const bool is_table = starts_with(symbol, "_ZTV");
      if (elf_.is_code(target)) return true;
      if (!elf_.is_local(target) && name_of(symbol).is_in_template) return true;
      if (!is_table && depth < kDeepest && points_to_own_code(target, depth + 1)) return true;
    }
    return false;
  }

  Fate fate_of_variable(size_t index, const std::string& symbol) {
    const Name name = name_of(symbol);
    const std::string text = name.text(), choice = declared(name);
    const bool is_variable = variable_behind(symbol) == symbol && !elf_.is_code(index);
    const auto check = [&](const std::string& aspect, const std::string& definition) {
      if (!is_variable) return;
      edits_.checks["two points share " + text + " (" + symbol + ") but give it different " +
                    aspect + "; " + advice(name)] = definition;
    };
    if (choice == "shared") check("sizes", size_of(index));
    if (!choice.empty()) return choice == "shared" ? kShared : kPrivate;
    if (name.is_in_template) return own_fate();
    if (is_toolchains(name)) return kShared;

    // An object does not say whether a constant is used for its value, or for its address as a
    // tag. But a tag has no contents, except perhaps a virtual table.
    const bool is_ready = !elf_.is_code(index) && !guarded_.count(text);
    const bool is_constant = is_ready && !elf_.is_writable(index) && elf_.group_of(index);
    const std::string bytes = is_ready ? elf_.bytes_of(index) : "";
    const Indices targets = elf_.targets_of(elf_.section_of(index));
    const bool has_pointers = !targets.empty();
    if (is_constant && !has_pointers && !bytes.empty() && bytes.size() <= 16) return kByValue;
    if (is_constant && !is_used(index)) return kPrivate;
    if (is_constant && points_to_own_code(index)) return own_fate();
    if (is_constant && bytes.empty() && starts_with(text, "cuda::std::")) return kShared;

    const bool is_like_tag =
        has_pointers ? starts_with(elf_.name(targets[0]), "_ZTV") : bytes.empty();
    const Origin origin = origins_.of(name, is_constant);
    if (origin.is_own && !elf_.group_of(index) && variable_behind(symbol) == symbol) {
      doubts_[text] = "the template defines it as weak, so the linker would keep one for all";
    } else if (origin.is_own) {
      return own_fate();
    } else if (is_constant && origin.is_configured && (origin.is_rewritten || !is_like_tag)) {
      return has_pointers ? kPrivate : kByValue;
    } else if (!origin.doubt.empty()) {
      doubts_[text] = origin.doubt;
    }
    check("sizes", size_of(index));
    if (is_ready && !has_pointers) check("values", bytes);
    if (!is_constant) check("definitions", origin.definition);
    return kShared;
  }

  // The assembler takes no double quote in a name.
  static std::string advice(const Name& name) {
    return "set state = {'" + name.text() + "': 'private'} on their libraries. See " + kPage;
  }

  std::string refusal() const {
    std::string reasons, entries;
    for (const auto& [name, doubt] : doubts_) {
      reasons += "\n  " + name + ": " + doubt;
      entries += (entries.empty() ? "\"" : ", \"") + name + "\": \"private\"";
    }
    return "these may depend on the point, and yet all points would share them:" + reasons +
           "\nTo give each point its own, set this on the library:\n  state = {" + entries +
           "}\nWrite \"shared\" for any that the whole program has once. See " + kPage + '.';
  }

  static constexpr const char* kPage = "docs/symbols.md of rules_kernelgen";
  static constexpr size_t kDeepest = 4;  // Constants may point to each other in a circle.

  const ElfFile& elf_;
  const Unit& unit_;
  Words ordinary_;  // The symbols that are neither weak nor in a group.
  Origins origins_;
  WordSet guarded_;  // The variables that are initialised at run time.
  Indices used_;     // For each section, whether another points to it.
  Texts doubts_;
  Edits edits_;
};

inline Edits edits_for(const std::string& object, const Unit& unit) {
  const std::string advice =
      ", so its symbols cannot be made private, and a point could run another point's code. "
      "Compile it without link-time optimisation, or set private_symbols = False on the library if "
      "its points define no name differently.";
  if (!ElfFile::recognises(object)) {
    throw std::runtime_error("the object is not plain 64-bit ELF" + advice);
  }
  const ElfFile elf(object);
  for (size_t index = 1; index < elf.section_count(); ++index) {
    if (starts_with(elf.title(index), ".gnu.lto_") || elf.title(index) == ".llvm.lto") {
      throw std::runtime_error("the object holds code for the linker to compile" + advice);
    }
  }
  return Isolation(elf, unit).edits();
}

}  // namespace kernelgen
