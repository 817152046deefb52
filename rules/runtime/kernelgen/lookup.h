#pragma once

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// Stands for a machine without a GPU, on which the arch rules nothing out.
inline constexpr int kAnyArch = 0;

enum class Among { kLinked, kDeclared };

int resolve_arch(const Table& table, int arch);

// The rank of the best of `codes` that runs on `arch`, or -1 if none does.
int rank_on(Span<Code> codes, int arch);

// The row with the exact values and the smallest sufficient round-up values that runs on `arch`.
// Of several with one key, the one with the best code, then the first declared. Null if none.
const Row* search(const Table& table, const Value* key, int arch, Among among);

}  // namespace kernelgen::internal
