// Usage records. docs/formats.md gives the format.
#pragma once

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

// KERNELGEN_USAGE_FILE as it was at the first call, made absolute. Null if it was not set.
const char* usage_path();

// Appends a record, unless this process already has. `more` is JSON for further fields.
void record_usage(const char* path, const Selection& first, const Value* key, int arch, Found hit,
                  std::string_view more = {});

}  // namespace kernelgen::internal
