// The texts of rows and keys, for messages and records.
#pragma once

#include <cstring>
#include <string>

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

inline const char* file_of(const Row& row) { return row.text + std::strlen(row.text) + 1; }

// The value on the axis at this index of the table's `params`.
inline const char* value_of(const Row& row, size_t axis) {
  const char* text = file_of(row);
  for (size_t skipped = 0; skipped <= axis; ++skipped) text += std::strlen(text) + 1;
  return text;
}

inline std::string text_of(const Axis& axis, const Value& value) {
  if (axis.type == Type::kString) return std::string(value.text);
  if (axis.type == Type::kInt) return std::to_string(value.number);
  return value.number ? "true" : "false";
}

}  // namespace kernelgen::internal
