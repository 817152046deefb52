// What generated dispatch headers share. Only the names outside `internal` are public.
#pragma once

#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "kernelgen/table.h"

namespace kernelgen {

// No linked point serves a key. The message says what was built, and how to build what is missing.
class MissingKernel : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What a chain returns: the result of the call, and the name of the back end that made it.
template <typename Result>
struct Served {
  Result result;
  std::string_view backend;
};

template <>
struct Served<void> {
  std::string_view backend;
};

namespace internal {

inline constexpr int kCurrentArch = -1;

// One field of a key.
struct Value {
  Value(int64_t number) : number(number) {}
  Value(std::string_view text) : text(text) {}

  int64_t number = 0;
  std::string_view text;
};

// `key` has a value for each axis of the table. Returns null on a miss.
const Row* find(const Table& table, const Value* key, int arch);

[[noreturn]] void throw_miss(const Table& table, const Value* key, int arch);

// Throws std::invalid_argument or MissingKernel unless the chain was built with this back end.
Span<Backend> only(const Chain& chain, std::string_view backend);

[[noreturn]] void throw_unserved(const Chain& chain, Span<Backend> tried, const Value* key);

template <typename Function>
Function* function_of(const Row& row) {
  return reinterpret_cast<Function*>(row.entry());
}

// The arguments are passed as lvalues, since a back end that declines must leave them to the next.
template <typename Function, typename Declined, typename... Args>
auto serve(const Chain& chain, Span<Backend> backends, const Value* key,
           [[maybe_unused]] Declined declined, Args&... args) {
  using Result = std::invoke_result_t<Function*, Args&...>;
  for (const Backend& backend : backends) {
    const Row* row = find(*backend.table, key, kCurrentArch);
    if (!row) continue;
    if constexpr (std::is_void_v<Result>) {
      function_of<Function> (*row)(args...);
      return Served<void>{backend.name};
    } else {
      Result result = function_of<Function>(*row)(args...);
      if (!declined(result)) return Served<Result>{static_cast<Result&&>(result), backend.name};
    }
  }
  throw_unserved(chain, backends, key);
}

}  // namespace internal
}  // namespace kernelgen
