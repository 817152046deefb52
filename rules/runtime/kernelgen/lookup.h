#pragma once

#include <string>

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// Stands for a machine without a GPU, on which the arch rules nothing out.
inline constexpr int kAnyArch = 0;

int resolve_arch(const Table& table, int arch);

size_t shared_limit(const Table& table, int arch);

// How well `codes` suit `arch`, or -1 if they do not run on it.
int rank_on(const Codes& codes, int arch);

// The order of the candidates for one key. They may come from different selections.
bool is_better(const Found& a, const Found& b, int arch);

// Gives `visit` every candidate, in no order, and once for each selection that has it.
void visit_candidates(const Selection& first, const Value* key, int arch, void* context,
                      void (*visit)(void* context, const Found&));

// What was built, and how to build what was not.
std::string miss_text(const Selection& first, const Value* key, int arch);

// The best candidate, if every point were linked with all the archs that it was written for.
const Row* search_declared(const Table& table, const Value* key, int arch);

}  // namespace kernelgen::internal
