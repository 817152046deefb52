// The COMDAT groups of an object, and what they define. A linker keeps the first group that it
// meets with each signature, and drops the others.
#pragma once

#include "rules/compile/elf_file.h"

namespace kernelgen {

struct Group {
  size_t signature;     // A symbol.
  size_t variable = 0;  // The symbol of the data that the group is there for, if any.
  bool has_code = false;
  bool is_writable = false;
};

// An address in a variable's initial value.
struct Pointer {
  size_t offset;   // In the variable.
  size_t symbol;   // What it points into, or 0 if that has no name.
  size_t section;  // Where that is, or 0 if another object defines it.
  size_t addend;   // From the start of the symbol, or else of the section.
};

class Groups {
 public:
  explicit Groups(const ElfFile& elf)
      : elf_(elf),
        group_of_(elf.section_count(), kNone),
        relocations_(elf.section_count()),
        first_symbol_(elf.section_count()),
        next_symbol_(elf.symbol_count()) {
    for (size_t index = 1; index < elf.section_count(); ++index) {
      const Elf64_Shdr section = elf.section(index);
      if (section.sh_type == SHT_RELA) relocations_[elf.valid_section(section.sh_info)] = index;
      if (section.sh_type == SHT_GROUP) add_group(index);
    }
    for (size_t index = 1; index < elf.symbol_count(); ++index) {
      const size_t section = elf.section_of(index);
      next_symbol_[index] = first_symbol_[section];
      first_symbol_[section] = index;
      if (group_of_[section] == kNone || elf.is_local(index) || is_code(section)) continue;
      // Clang puts a variable's guard and the code that initialises it into the variable's group.
      Group& group = all_[group_of_[section]];
      if (!group.has_code || elf.name(index) == elf.name(group.signature)) {
        if (group.variable != group.signature) group.variable = index;
      }
    }
  }

  const std::vector<Group>& all() const { return all_; }

  // The index of a section's group, or kNone.
  size_t group_of(size_t section) const { return group_of_[section]; }

  bool is_code(size_t section) const { return elf_.section(section).sh_flags & SHF_EXECINSTR; }

  std::vector<Pointer> pointers_in(size_t variable) const {
    std::vector<Pointer> pointers;
    const Elf64_Sym whole = elf_.symbol(variable);
    const size_t table = relocations_[elf_.section_of(variable)];
    const std::string entries = table ? elf_.contents(table) : "";
    for (size_t index = 0; index < entries.size() / sizeof(Elf64_Rela); ++index) {
      const auto entry = ElfFile::item<Elf64_Rela>(entries, index);
      const size_t offset = entry.r_offset - whole.st_value, target = ELF64_R_SYM(entry.r_info);
      if (offset >= whole.st_size) continue;
      Pointer pointer{offset, target, elf_.section_of(target), size_t(entry.r_addend)};
      if (elf_.is_local(target)) find_symbol(pointer);
      pointers.push_back(pointer);
    }
    return pointers;
  }

  // Zeros at the end are left out, so that a variable reads the same in .bss and in .data.
  std::string bytes_of(size_t variable) const {
    const Elf64_Sym symbol = elf_.symbol(variable);
    std::string bytes = elf_.contents(elf_.section_of(variable), symbol.st_value, symbol.st_size);
    return bytes.erase(bytes.find_last_not_of('\0') + 1);
  }

  // A variable's initial value, in a form that does not depend on the compiler or its options.
  std::string value_of(size_t variable) const {
    WordSet targets;  // Compilers list them in different orders.
    for (const Pointer& pointer : pointers_in(variable)) {
      targets.insert(std::to_string(pointer.offset) + ' ' + target_of(pointer));
    }
    std::string value = bytes_of(variable);
    for (const std::string& target : targets) value += '\n' + target;
    return value;
  }

 private:
  void add_group(size_t index) {
    const std::string words = elf_.contents(index);  // Flags, then the members.
    Group group{elf_.section(index).sh_info};
    if (!(ElfFile::item<uint32_t>(words, 0) & GRP_COMDAT)) return;
    if (elf_.name(group.signature).empty()) return;
    for (size_t i = 1; i < words.size() / sizeof(uint32_t); ++i) {
      const size_t member = ElfFile::item<uint32_t>(words, i);
      group.has_code |= is_code(member);
      // Only the loader writes to .data.rel.ro, unless `ro` is the name of a variable in .data.rel.
      const std::string title = elf_.title(member);
      const bool is_relocated =
          starts_with(title, ".data.rel.ro") && title != ".data.rel." + elf_.name(group.signature);
      group.is_writable |= (elf_.section(member).sh_flags & SHF_WRITE) && !is_relocated;
      group_of_[member] = all_.size();
    }
    all_.push_back(group);
  }

  // An assembler may refer to a symbol through its section. This undoes that.
  void find_symbol(Pointer& pointer) const {
    const size_t address = elf_.symbol(pointer.symbol).st_value + pointer.addend;
    pointer.symbol = 0;
    pointer.addend = address;
    if (!pointer.section) return;
    for (size_t index = first_symbol_[pointer.section]; index; index = next_symbol_[index]) {
      const Elf64_Sym symbol = elf_.symbol(index);
      if (address - symbol.st_value < symbol.st_size && !starts_with(elf_.name(index), ".L")) {
        pointer.symbol = index;
        pointer.addend = address - symbol.st_value;
        return;
      }
    }
  }

  // The names of local symbols and of lambdas' functions differ between compilers.
  std::string target_of(const Pointer& pointer) const {
    const std::string name = elf_.name(pointer.symbol);
    const bool is_local = elf_.is_local(pointer.symbol);
    if (is_code(pointer.section) &&
        (is_local || search(name, "4_FUN") != kNone || search(name, "8__invoke") != kNone)) {
      return "code";
    }
    if (!is_local) return name + '+' + std::to_string(pointer.addend);
    if (pointer.symbol) return bytes_of(pointer.symbol);
    return elf_.contents(pointer.section, pointer.addend, kLongestLiteral).c_str();
  }

  static constexpr size_t kLongestLiteral = 1 << 16;

  const ElfFile& elf_;
  std::vector<Group> all_;
  Indices group_of_, relocations_;      // For each section.
  Indices first_symbol_, next_symbol_;  // A list of each section's symbols, the global ones first.
};

}  // namespace kernelgen
