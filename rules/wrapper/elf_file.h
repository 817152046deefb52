// Reads the symbols of a 64-bit little-endian ELF object. GNU's and LLVM's tools print them
// differently, and starting one would cost a small point a fifth of its time.
#pragma once

#include <elf.h>

#include <stdexcept>

#include "rules/wrapper/text.h"

namespace kernelgen {

class ElfFile {
 public:
  static bool recognises(const std::string& bytes) { return starts_with(bytes, ELFMAG "\2\1"); }

  explicit ElfFile(const std::string& bytes) : bytes_(bytes), header_(at<Elf64_Ehdr>(0)) {
    // Numbers too large for the file header are in the first section header.
    const size_t count = header_.e_shnum ? header_.e_shnum : section(0).sh_size;
    require(count <= bytes.size());
    groups_.resize(count);
    relocations_.resize(count);
    for (size_t index = 1; index < count; ++index) {
      const Elf64_Shdr each = section(index);
      if (each.sh_type == SHT_SYMTAB) table_ = each;
      if (each.sh_type == SHT_SYMTAB_SHNDX) large_indices_ = each.sh_offset;
      if (each.sh_type == SHT_RELA) relocations_[valid(each.sh_info)] = index;
      for (size_t place = 4; each.sh_type == SHT_GROUP && place < each.sh_size; place += 4) {
        groups_[valid(at<uint32_t>(each.sh_offset + place))] = each.sh_info;
      }
    }
    require(table_.sh_size <= bytes.size());
  }

  size_t section_count() const { return groups_.size(); }
  std::string title(size_t index) const {
    const bool is_large = header_.e_shstrndx == SHN_XINDEX;
    return text(is_large ? section(0).sh_link : header_.e_shstrndx, section(index).sh_name);
  }

  size_t symbol_count() const { return table_.sh_size / sizeof(Elf64_Sym); }
  size_t place_of(size_t index) const { return table_.sh_offset + index * sizeof(Elf64_Sym); }
  Elf64_Sym symbol(size_t index) const { return at<Elf64_Sym>(place_of(index)); }
  std::string name(size_t index) const { return text(table_.sh_link, symbol(index).st_name); }
  bool is_local(size_t index) const { return ELF64_ST_BIND(symbol(index).st_info) == STB_LOCAL; }
  bool is_weak(size_t index) const { return ELF64_ST_BIND(symbol(index).st_info) == STB_WEAK; }
  bool is_code(size_t index) const { return section(section_of(index)).sh_flags & SHF_EXECINSTR; }
  bool is_writable(size_t index) const {
    const size_t home = section_of(index);
    return (section(home).sh_flags & SHF_WRITE) && !starts_with(title(home), ".data.rel.ro");
  }

  // The section that defines a symbol, or 0.
  size_t section_of(size_t index) const {
    const size_t small = symbol(index).st_shndx;
    if (small == SHN_XINDEX) return valid(at<uint32_t>(large_indices_ + 4 * index));
    return small < SHN_LORESERVE ? valid(small) : 0;
  }

  // The symbol that names its COMDAT group, or 0. A linker keeps one group of each name.
  size_t group_of(size_t index) const {
    const size_t group = groups_[section_of(index)];
    require(group < symbol_count());
    return group;
  }

  // A variable's first value, or an empty string if all its bytes are 0.
  std::string bytes_of(size_t index) const {
    const Elf64_Shdr home = section(section_of(index));
    if (home.sh_type == SHT_NOBITS) return "";
    const size_t begin = home.sh_offset + symbol(index).st_value;
    require(begin <= bytes_.size());
    const std::string bytes = bytes_.substr(begin, symbol(index).st_size);
    return bytes.find_first_not_of('\0') == kNone ? "" : bytes;
  }

  // The symbols that a section points to. Those of debug information do not count.
  Indices targets_of(size_t home) const {
    const size_t list = section(home).sh_flags & SHF_ALLOC ? relocations_[home] : 0;
    Indices targets;
    for (size_t place = 0; list && place < section(list).sh_size; place += sizeof(Elf64_Rela)) {
      targets.push_back(ELF64_R_SYM(at<Elf64_Rela>(section(list).sh_offset + place).r_info));
    }
    return targets;
  }

 private:
  static void require(bool condition) {
    if (!condition) throw std::runtime_error("the compiler wrote a damaged object");
  }

  template <typename T>
  T at(size_t place) const {
    require(place <= bytes_.size() && sizeof(T) <= bytes_.size() - place);
    T value;
    std::memcpy(&value, bytes_.data() + place, sizeof(T));
    return value;
  }

  Elf64_Shdr section(size_t index) const {
    return at<Elf64_Shdr>(header_.e_shoff + index * sizeof(Elf64_Shdr));
  }

  size_t valid(size_t section) const {
    require(section < section_count());
    return section;
  }

  std::string text(size_t table, size_t offset) const {
    const size_t place = section(table).sh_offset + offset;
    require(place <= bytes_.size());
    return bytes_.c_str() + place;
  }

  const std::string& bytes_;
  const Elf64_Ehdr header_;
  Elf64_Shdr table_{};
  size_t large_indices_ = 0;
  Indices groups_, relocations_;  // For each section.
};

}  // namespace kernelgen
