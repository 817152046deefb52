#pragma once

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// Stands for a machine without a GPU, on which the arch rules nothing out.
inline constexpr int kAnyArch = 0;

int resolve_arch(const Table& table, int arch);

size_t shared_limit(const Table& table, int arch);

// How well `codes` suit `arch`, or -1 if they do not run on it.
int rank_on(const Codes& codes, int arch);

// The best candidate, if every point were linked with all the archs that it was written for.
const Row* search_declared(const Table& table, const Value* key, int arch);

}  // namespace kernelgen::internal
