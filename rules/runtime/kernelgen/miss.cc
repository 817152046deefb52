// The messages of misses.
#include <string>

#include "kernelgen/dispatch.h"
#include "kernelgen/lookup.h"

namespace kernelgen::internal {
namespace {

std::string key_text(const Table& table, const Value* key) {
  std::string text;
  for (const Axis& axis : table.axes) {
    text.append(text.empty() ? "" : " ").append(axis.name).append("=");
    if (axis.type == Type::kString) text += key->text;
    if (axis.type == Type::kInt) text += std::to_string(key->number);
    if (axis.type == Type::kBool) text += key->number ? "true" : "false";
    ++key;
  }
  return text;
}

std::string remedy(const Table& table, const Value* key, int arch) {
  const std::string sm = "sm_" + std::to_string(arch);
  if (const Row* row = search(table, key, arch, Among::kDeclared)) {
    std::string text = std::string("To build the point ") + row->text + ":" + row->advice;
    const bool narrowed_away = row->declared.size() > 0 && row->codes.size() == 0;
    if (arch != kAnyArch && (narrowed_away || rank_on(row->codes, arch) < 0)) {
      text += std::string("\n  pass '--@rules_cuda//cuda:archs=") + table.requested_archs + ";" +
              sm + "'";
    } else if (narrowed_away) {
      text += "\n  add one of its archs to --@rules_cuda//cuda:archs";
    }
    return text;
  }
  if (const Row* row = search(table, key, kAnyArch, Among::kDeclared)) {
    return std::string("The point ") + row->text + " has no arch that runs on " + sm +
           "; add one to the archs of " + table.label + ".";
  }
  return std::string("No declared point serves this key; add one to the points of ") + table.label +
         ".";
}

std::string miss_text(const Table& table, const Value* key, int arch) {
  return std::string(table.label) + " has no kernel for " + key_text(table, key) +
         (arch == kAnyArch ? "" : " on sm_" + std::to_string(arch)) + ".\n" + table.built + "\n" +
         remedy(table, key, arch);
}

std::string names(Span<Backend> backends) {
  std::string text;
  for (const Backend& backend : backends) text.append(text.empty() ? "" : ",").append(backend.name);
  return text;
}

std::string left_out_text(const Chain& chain, const Backend& backend) {
  const std::string name(backend.name);
  return "Back end " + name + " is not in this build; pass --" + chain.label +
         ".backends=" + names(chain.order) + "," + name;
}

}  // namespace

void throw_miss(const Table& table, const Value* key, int arch) {
  throw MissingKernel(miss_text(table, key, resolve_arch(table, arch)));
}

Span<Backend> only(const Chain& chain, std::string_view name) {
  for (const Backend& backend : chain.order) {
    if (backend.name == name) return {&backend, &backend + 1};
  }
  for (const Backend& backend : chain.left_out) {
    if (backend.name == name) throw MissingKernel(left_out_text(chain, backend));
  }
  throw std::invalid_argument(std::string(chain.label) + " has no back end '" + std::string(name) +
                              "'; the valid choices are: " + names(chain.order));
}

void throw_unserved(const Chain& chain, Span<Backend> tried, const Value* key) {
  std::string text = std::string("No back end of ") + chain.label + " served " +
                     key_text(*tried[0].table, key) + ".";
  for (const Backend& backend : tried) {
    const Table& table = *backend.table;
    const int arch = resolve_arch(table, kCurrentArch);
    text.append("\nBack end ").append(backend.name);
    text += search(table, key, arch, Among::kLinked) ? " declined the call."
                                                     : ": " + miss_text(table, key, arch);
  }
  for (const Backend& backend : chain.left_out) text += "\n" + left_out_text(chain, backend);
  throw MissingKernel(text);
}

}  // namespace kernelgen::internal
