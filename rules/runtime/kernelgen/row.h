// The texts of rows and keys, for messages and records.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "kernelgen/dispatch.h"

namespace kernelgen::internal {

inline const char* file_of(const Row& row) { return row.text + std::strlen(row.text) + 1; }

// The fewest digits that read back as `real`, laid out as Python does it.
inline std::string float_text(double real) {
  if (!std::isfinite(real)) return std::isnan(real) ? "nan" : real < 0 ? "-inf" : "inf";
  char buffer[32];
  for (int decimals = 0; decimals <= 16; ++decimals) {
    std::snprintf(buffer, sizeof buffer, "%.*e", decimals, std::fabs(real));
    if (std::strtod(buffer, nullptr) == std::fabs(real)) break;
  }
  const char* const tail = std::strchr(buffer, 'e');
  const int exponent = std::atoi(tail + 1);
  std::string text;  // The locale decides what the buffer has for a point.
  for (const char* each = buffer; each != tail; ++each) {
    if ('0' <= *each && *each <= '9') text += *each;
  }
  if (exponent < -4 || exponent >= 16) {
    text.insert(1, text.size() > 1 ? "." : "") += tail;
  } else if (exponent < 0) {
    text = "0." + std::string(-exponent - 1, '0') + text;
  } else {
    text.resize(std::max<size_t>(text.size(), exponent + 2), '0');
    text.insert(exponent + 1, ".");
  }
  return real < 0 ? "-" + text : text;
}

// The items of a tuple, each as `write` gives it.
template <typename Write>
std::string items_text(const Value& tuple, const char* separator, Write write) {
  std::string text;
  for (int64_t index = 0; index < tuple.number; ++index) {
    text.append(index ? separator : "") += write(tuple.item(index));
  }
  return text;
}

inline std::string text_of(const Value& value) {
  if (value.type == Type::kString) return std::string(value.text);
  if (value.type == Type::kInt) return std::to_string(value.number);
  if (value.type == Type::kFloat) return float_text(value.real);
  if (value.type == Type::kTuple) return "(" + items_text(value, ",", text_of) + ")";
  return value.type == Type::kNone ? "none" : value.number ? "true" : "false";
}

}  // namespace kernelgen::internal
