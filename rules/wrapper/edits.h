// Has the toolchain's programs edit an object. GNU's and LLVM's take the same options.
#pragma once

#include <map>

#include "rules/wrapper/elf_file.h"
#include "rules/wrapper/files.h"
#include "rules/wrapper/process.h"

namespace kernelgen {

using Texts = std::map<std::string, std::string>;

struct Edits {
  Texts renamed;  // The new name for each old one.
  Texts aliases;  // The old names that stay as weak symbols, each with the title of its section.
  Texts checks;   // For each message, what must be equal in all the objects of a link.
};

struct Tools {
  Words assembler;  // A compiler's driver.
  std::string ld, objcopy;
};

// Runs a command that reads `text` from `file`.
inline void run_tool(const Words& command, const std::string& file, const std::string& text) {
  write_file(file, text);
  const Outcome outcome = run(command);
  std::remove(file.c_str());
  if (!outcome.succeeded) throw std::runtime_error(command[0] + " failed:\n" + outcome.output);
}

// objcopy gives a new symbol no size, type or visibility, so each alias takes them from its twin.
inline void complete_aliases(const Edits& edits, const std::string& object) {
  std::string bytes = read_file(object);
  const ElfFile elf(bytes);
  std::map<std::string, size_t> indices;
  for (size_t index = 1; index < elf.symbol_count(); ++index) indices[elf.name(index)] = index;
  for (const auto& [name, _] : edits.aliases) {
    const Elf64_Sym added = elf.symbol(indices.at(name));
    Elf64_Sym alias = elf.symbol(indices.at(edits.renamed.at(name)));
    alias.st_name = added.st_name;
    alias.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(alias.st_info));
    if (alias.st_shndx == SHN_XINDEX) alias.st_shndx = added.st_shndx;
    std::memcpy(&bytes[elf.place_of(indices.at(name))], &alias, sizeof alias);
  }
  write_file(object, bytes);
}

inline void rename_symbols(const Edits& edits, const Tools& tools, const std::string& object) {
  // clang's table of significant addresses holds indices of symbols, which GNU's objcopy changes.
  std::string options = "--remove-section=.llvm_addrsig\n";
  for (const auto& [name, other] : edits.renamed) {
    options += "--redefine-sym=" + name + '=' + other + '\n';
  }
  for (const auto& [name, section] : edits.aliases) {
    options += "'--add-symbol=" + name + '=' + section + ":0,weak'\n";
  }
  run_tool({tools.objcopy, '@' + object + ".options", object}, object + ".options", options);
  if (!edits.aliases.empty()) complete_aliases(edits, object);
}

// A check is a group that is named after the definition, with a symbol that is the message. Equal
// definitions merge, and different ones define the symbol twice. Linkers print the section of each
// definition, so its name says which point that is.
inline void add_checks(const Texts& checks, std::string point, const Tools& tools,
                       const std::string& object) {
  for (char& c : point) c = is_one_of(c, "\"\\") ? '\'' : c;
  std::string source = ".section .note.GNU-stack, \"\", %progbits\n";
  for (const auto& [message, definition] : checks) {
    const std::string name = '"' + message + '"';
    source += ".section \".rodata.of " + point + " \", \"aG\", %progbits, kernelgen." +
              digest(message) + '.' + digest(definition) + ", comdat\n.globl " + name +
              "\n.hidden " + name + '\n' + name + ": .byte 0\n";
  }
  Words assemble = tools.assembler;
  assemble.insert(assemble.end(), {"-w", "-g0", "-c", object + ".s", "-o", object + ".checks"});
  run_tool(assemble, object + ".s", source);
  const Words link{tools.ld, "-r", object + ".own", object + ".checks", "-o", object};
  run_tool(link, object + ".own", take_file(object));
  std::remove((object + ".checks").c_str());
}

}  // namespace kernelgen
