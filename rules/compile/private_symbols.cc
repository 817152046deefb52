#include "rules/compile/private_symbols.h"

#include <cxxabi.h>
#include <elf.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <set>
#include <vector>

namespace kernelgen {
namespace {

// An object file whose sections can be replaced by larger ones, which go at its end.
class ElfFile {
 public:
  explicit ElfFile(std::string bytes) : bytes_(std::move(bytes)) {
    const Elf64_Ehdr header = read<Elf64_Ehdr>(0, 1)[0];
    table_ = header.e_shoff;
    // A count too large for the file header is in the first section header.
    const size_t count = header.e_shnum ? header.e_shnum : read<Elf64_Shdr>(table_, 1)[0].sh_size;
    sections_ = read<Elf64_Shdr>(table_, count);
  }

  const std::vector<Elf64_Shdr>& sections() const { return sections_; }

  // The index of the first section of a type, or 0.
  size_t find(uint32_t type) const {
    for (size_t index = 1; index < sections_.size(); ++index) {
      if (sections_[index].sh_type == type) return index;
    }
    return 0;
  }

  template <typename T>
  std::vector<T> contents(size_t index) const {
    return read<T>(sections_.at(index).sh_offset, sections_.at(index).sh_size / sizeof(T));
  }

  template <typename T>
  void replace(size_t index, const std::vector<T>& contents) {
    bytes_.resize((bytes_.size() + 7) / 8 * 8);
    Elf64_Shdr& section = sections_[index];
    section.sh_offset = bytes_.size();
    section.sh_size = contents.size() * sizeof(T);
    bytes_.append(reinterpret_cast<const char*>(contents.data()), section.sh_size);
    std::memcpy(&bytes_[table_ + index * sizeof section], &section, sizeof section);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  std::vector<T> read(size_t offset, size_t count) const {
    std::vector<T> items(count);
    bytes_.copy(reinterpret_cast<char*>(items.data()), count * sizeof(T), offset);
    return items;
  }

  std::string bytes_;
  size_t table_;
  std::vector<Elf64_Shdr> sections_;
};

bool starts_with(const std::string& text, const char* prefix) { return text.rfind(prefix, 0) == 0; }

// Whether data of this name belongs to an object's private functions.
bool is_private_data(const std::string& name) {
  if (starts_with(name, "_ZTI") || starts_with(name, "_ZTS")) return false;  // typeinfo
  if (starts_with(name, "_ZT")) return true;  // Virtual tables, which point to the functions.
  if (!starts_with(name, "_Z")) return false;
  char* readable = abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr);
  if (!readable) return true;  // Only the names of templates grow too long to demangle.
  // A `<` among a function's parameters does not make that function a template.
  bool is_template = false;
  int depth = 0;
  for (const char* c = readable; *c; ++c) {
    depth += (*c == '(') - (*c == ')');
    is_template |= *c == '<' && depth == 0;
  }
  std::free(readable);
  return is_template;
}

// Demanglers show a suffix of this form as a clone of the function.
std::string suffix_from(const std::string& salt) {
  uint64_t state = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char c : salt) state = (state ^ c) * 0x100000001b3;
  return ".point." + std::to_string(state);
}

}  // namespace

std::string with_private_symbols(std::string object, const std::string& salt, bool keep_names) {
  if (!starts_with(object, ELFMAG "\2\1")) return object;
  ElfFile elf(std::move(object));
  const size_t symbol_table = elf.find(SHT_SYMTAB);
  if (!symbol_table) return elf.bytes();
  const size_t name_table = elf.sections()[symbol_table].sh_link;
  const size_t index_table = elf.find(SHT_SYMTAB_SHNDX);
  auto symbols = elf.contents<Elf64_Sym>(symbol_table);
  auto names = elf.contents<char>(name_table);
  auto large_indices = index_table ? elf.contents<uint32_t>(index_table) : std::vector<uint32_t>();
  const auto name_of = [&](size_t symbol) {
    return std::string(&names.at(symbols.at(symbol).st_name));
  };

  // A group of sections is kept or dropped as one, by the name of its signature symbol.
  std::set<size_t> private_sections;
  std::set<size_t> signatures;
  for (size_t index = 0; index < elf.sections().size(); ++index) {
    const Elf64_Shdr& group = elf.sections()[index];
    if (group.sh_type != SHT_GROUP) continue;
    const auto words = elf.contents<uint32_t>(index);  // Flags, then the members.
    const std::string name = name_of(group.sh_info);
    bool is_private = is_private_data(name);
    for (size_t i = 1; i < words.size(); ++i) {
      is_private |= (elf.sections().at(words[i]).sh_flags & SHF_EXECINSTR) != 0;
    }
    if (!is_private || name.empty() || !(words.at(0) & GRP_COMDAT)) continue;
    private_sections.insert(words.begin() + 1, words.end());
    signatures.insert(group.sh_info);
  }

  const std::string suffix = suffix_from(salt);
  for (size_t index = 0, count = symbols.size(); index < count; ++index) {
    Elf64_Sym old = symbols[index];
    const size_t section = old.st_shndx == SHN_XINDEX     ? large_indices.at(index)
                           : old.st_shndx < SHN_LORESERVE ? old.st_shndx
                                                          : 0;
    const bool exported =
        ELF64_ST_BIND(old.st_info) != STB_LOCAL && private_sections.count(section);
    if (!exported && !signatures.count(index)) continue;

    const std::string name = name_of(index) + suffix;
    symbols[index].st_name = names.size();
    names.insert(names.end(), name.c_str(), name.c_str() + name.size() + 1);
    if (exported && keep_names) {
      old.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(old.st_info));
      symbols.push_back(old);
      if (index_table) large_indices.push_back(large_indices[index]);
    }
  }

  elf.replace(symbol_table, symbols);
  elf.replace(name_table, names);
  if (index_table) elf.replace(index_table, large_indices);
  return elf.bytes();
}

}  // namespace kernelgen
