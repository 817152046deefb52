// Reads and edits the symbols of a 64-bit little-endian ELF object.
#pragma once

#include <elf.h>

#include <stdexcept>

#include "rules/compile/text.h"

namespace kernelgen {

// Tables that grow are written anew at the end of the file. No section or symbol is renumbered.
class ElfFile {
 public:
  static bool recognises(const std::string& bytes) { return starts_with(bytes, ELFMAG "\2\1"); }

  explicit ElfFile(std::string bytes) : bytes_(std::move(bytes)) {
    header_ = item<Elf64_Ehdr>(bytes_, 0);
    // Numbers too large for the file header are in the first section header.
    const Elf64_Shdr first = item<Elf64_Shdr>(range(header_.e_shoff, sizeof first), 0);
    const size_t count = header_.e_shnum ? header_.e_shnum : first.sh_size;
    require(count > 0 && count <= bytes_.size());
    sections_ = range(header_.e_shoff, count * sizeof first);
    title_table_ = header_.e_shstrndx == SHN_XINDEX ? first.sh_link : header_.e_shstrndx;
    titles_ = contents(title_table_);
    for (size_t index = 1; index < count; ++index) {
      if (section(index).sh_type == SHT_SYMTAB) symbol_table_ = index;
      if (section(index).sh_type == SHT_SYMTAB_SHNDX) index_table_ = index;
    }
    if (!symbol_table_) return;
    symbols_ = contents(symbol_table_);
    require(symbols_.size() % sizeof(Elf64_Sym) == 0);
    names_ = contents(section(symbol_table_).sh_link);
    if (index_table_) large_indices_ = contents(index_table_);
    large_indices_.resize(symbol_count() * sizeof(uint32_t));
  }

  // An element of an array that a string holds.
  template <typename T>
  static T item(const std::string& array, size_t index) {
    require(index < array.size() / sizeof(T));
    T value;
    std::memcpy(&value, array.data() + index * sizeof(T), sizeof(T));
    return value;
  }

  size_t section_count() const { return sections_.size() / sizeof(Elf64_Shdr); }
  Elf64_Shdr section(size_t index) const { return item<Elf64_Shdr>(sections_, index); }
  std::string title(size_t index) const { return text_at(titles_, section(index).sh_name); }

  // At most `size` bytes of a section. One that takes no room in the file gives none.
  std::string contents(size_t index, size_t offset = 0, size_t size = kNone) const {
    const Elf64_Shdr found = section(index);
    if (found.sh_type == SHT_NOBITS || offset >= found.sh_size) return "";
    return range(found.sh_offset + offset, std::min(size, found.sh_size - offset));
  }

  size_t symbol_count() const { return symbols_.size() / sizeof(Elf64_Sym); }
  Elf64_Sym symbol(size_t index) const { return item<Elf64_Sym>(symbols_, index); }
  std::string name(size_t index) const { return text_at(names_, symbol(index).st_name); }
  bool is_local(size_t index) const { return ELF64_ST_BIND(symbol(index).st_info) == STB_LOCAL; }

  // The section that defines a symbol, or 0.
  size_t section_of(size_t index) const {
    const size_t small = symbol(index).st_shndx;
    if (small >= SHN_LORESERVE && small != SHN_XINDEX) return 0;
    return valid_section(small == SHN_XINDEX ? item<uint32_t>(large_indices_, index) : small);
  }

  size_t valid_section(size_t index) const {
    require(index < section_count());
    return index;
  }

  void rename(size_t index, const std::string& name) {
    Elf64_Sym renamed = symbol(index);
    renamed.st_name = add_text(names_, name);
    put(symbols_, index, renamed);
  }

  // Adds a weak symbol with the name and the address that another has now.
  void add_weak_alias(size_t index) {
    Elf64_Sym alias = symbol(index);
    alias.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(alias.st_info));
    add_symbol(alias, section_of(index));
  }

  // Adds a COMDAT group that holds one byte, which a strong hidden symbol names.
  void add_group(const std::string& signature, const std::string& symbol,
                 const std::string& title) {
    const uint32_t member = section_count() + 1;
    const uint32_t words[] = {GRP_COMDAT, member};
    Elf64_Shdr group{}, data{};
    group.sh_name = add_title(".group");
    group.sh_type = SHT_GROUP;
    group.sh_link = symbol_table_;
    group.sh_info = symbol_count();
    group.sh_addralign = group.sh_entsize = sizeof member;
    store(add_section(group), std::string(reinterpret_cast<const char*>(words), sizeof words));
    data.sh_name = add_title(title);
    data.sh_type = SHT_PROGBITS;
    data.sh_flags = SHF_ALLOC | SHF_GROUP;
    data.sh_addralign = 1;
    store(add_section(data), std::string(1, 0));
    add_symbol(
        {add_text(names_, signature), ELF64_ST_INFO(STB_WEAK, STT_NOTYPE), STV_HIDDEN, 0, 0, 0},
        member);
    add_symbol(
        {add_text(names_, symbol), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_HIDDEN, 0, 0, 1},
        member);
  }

  // Returns the edited file.
  std::string finish() {
    if (!symbol_table_) return bytes_;
    if (!index_table_ && section_count() >= SHN_LORESERVE) {
      Elf64_Shdr table{};
      table.sh_name = add_title(".symtab_shndx");
      table.sh_type = SHT_SYMTAB_SHNDX;
      table.sh_link = symbol_table_;
      table.sh_addralign = table.sh_entsize = sizeof(uint32_t);
      index_table_ = add_section(table);
    }
    store(symbol_table_, symbols_);
    store(section(symbol_table_).sh_link, names_);
    if (index_table_) store(index_table_, large_indices_);
    if (!has_one_string_table()) store(title_table_, titles_);

    Elf64_Shdr first = section(0);
    header_.e_shnum = section_count() < SHN_LORESERVE ? section_count() : 0;
    first.sh_size = header_.e_shnum ? 0 : section_count();
    put(sections_, 0, first);
    header_.e_shoff = append(sections_);
    put(bytes_, 0, header_);
    return bytes_;
  }

 private:
  static void require(bool condition) {
    if (!condition) throw std::runtime_error("the compiler wrote a damaged object");
  }

  // Sets an element of an array, or adds one to its end.
  template <typename T>
  static void put(std::string& array, size_t index, const T& value) {
    array.replace(index * sizeof(T), sizeof(T), reinterpret_cast<const char*>(&value), sizeof(T));
  }

  static std::string text_at(const std::string& table, size_t offset) {
    require(offset <= table.size());
    return table.c_str() + offset;
  }

  static uint32_t add_text(std::string& table, const std::string& text) {
    const size_t offset = table.size();
    table.append(text.c_str(), text.size() + 1);
    return offset;
  }

  // Clang keeps the names of sections with those of symbols.
  bool has_one_string_table() const { return section(symbol_table_).sh_link == title_table_; }

  uint32_t add_title(const std::string& title) {
    std::string& table = has_one_string_table() ? names_ : titles_;
    const size_t known = search(table, title + '\0');
    return known == kNone ? add_text(table, title) : known;
  }

  std::string range(size_t offset, size_t size) const {
    require(offset <= bytes_.size() && size <= bytes_.size() - offset);
    return bytes_.substr(offset, size);
  }

  size_t append(const std::string& bytes) {
    const size_t offset = (bytes_.size() + 7) / 8 * 8;
    bytes_.resize(offset);
    bytes_ += bytes;
    return offset;
  }

  void store(size_t index, const std::string& contents) {
    Elf64_Shdr stored = section(index);
    stored.sh_offset = append(contents);
    stored.sh_size = contents.size();
    put(sections_, index, stored);
  }

  size_t add_section(const Elf64_Shdr& added) {
    put(sections_, section_count(), added);
    return section_count() - 1;
  }

  void add_symbol(Elf64_Sym added, uint32_t section) {
    const bool is_large = section >= SHN_LORESERVE;
    added.st_shndx = is_large ? SHN_XINDEX : section;
    put<uint32_t>(large_indices_, symbol_count(), is_large ? section : 0);
    put(symbols_, symbol_count(), added);
  }

  std::string bytes_;
  Elf64_Ehdr header_;
  size_t title_table_, symbol_table_ = 0, index_table_ = 0;
  std::string sections_, titles_, symbols_, names_, large_indices_;
};

}  // namespace kernelgen
