#pragma once

#include <c10/macros/Macros.h>

#include <sstream>
#include <stdexcept>
#include <string>

namespace c10 {
inline namespace kernelgen_c10 {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  (void)(text << ... << parts);
  return text.str();
}

[[noreturn]] inline void fail(const std::string& message, const char* condition) {
  throw Error(message.empty() ? str("expected ", condition) : message);
}

}  // namespace kernelgen_c10
}  // namespace c10

// torch's expand to a block, and sources rely on that by leaving out the semicolon.
#define TORCH_CHECK(condition, ...)                   \
  if (!(condition)) {                                 \
    ::c10::fail(::c10::str(__VA_ARGS__), #condition); \
  }
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ERROR(...) ::c10::fail(::c10::str(__VA_ARGS__), "no error")
