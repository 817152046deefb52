// Usage records. docs/selection.md gives the format.
#pragma once

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// A lasting, absolute copy of KERNELGEN_USAGE_FILE, or null if nothing is to be recorded.
const char* usage_path();

// Appends a record, unless this process already has. `hit` is null for a miss.
void record_usage(const char* path, const Table& table, const Value* key, int arch, const Row* hit);

}  // namespace kernelgen::internal
