#pragma once

#include <string>

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// Stands for a machine without a GPU, on which the arch rules nothing out.
inline constexpr int kAnyArch = 0;

// Grows whenever a selection joins or leaves, as its shared library loads or unloads.
uint64_t selection_changes();

int resolve_arch(const Table& table, int arch);

size_t shared_limit(const Table& table, int arch);

// How well `codes` suit `arch`, or -1 if they do not run on it.
int rank_on(const Codes& codes, int arch);

// The order of the candidates for one key. They may come from different selections.
bool is_better(const Found& a, const Found& b, int arch);

// Gives `visit` every candidate, in no order, and once for each selection that has it.
void visit_candidates(const Selection& first, const Value* key, int arch, void* context,
                      void (*visit)(void* context, const Found&));

// Whether `row` serves `value` on an axis of the key.
bool serves(const Row& row, const Axis& axis, const Value& value);

// Makes the points that are not linked. Only an extension with `compile_missing` has one.
class Compiler {
 public:
  // Makes `point`, which is from `visit_unlinked`, one that can be launched, or a miss if it does
  // not suit. Returns false if no point of its library can be compiled now.
  virtual bool compile(Found& point, const Value* key, int arch) = 0;

  // Why that point did not serve, if it was tried.
  virtual std::string explain(const Found& point, const Value* key, int arch) = 0;

 protected:
  ~Compiler() = default;
};

extern Compiler* compiler;

// As `visit_candidates`, for the declared points that `compiler` might make. If no declared point
// serves the key, it gives the models for its values on the open axes.
void visit_unlinked(const Selection& first, const Value* key, int arch, void* context,
                    void (*visit)(void* context, const Found&));

// The one of those that follows `after`, or else the best.
Found next_unlinked(const Selection& first, const Value* key, int arch, const Found& after = {});

// What was built, and how to build what was not.
std::string miss_text(const Selection& first, const Value* key, int arch);

// The best candidate, if every point were linked with all the archs that it was written for.
const Row* search_declared(const Table& table, const Value* key, int arch);

}  // namespace kernelgen::internal
