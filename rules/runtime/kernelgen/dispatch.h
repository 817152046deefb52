// What generated dispatch headers share. Only the names outside `internal` are public.
#pragma once

#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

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

// A point, and its way in. `row` is null for a miss, and `entry` for a point that is not linked.
struct Found {
  const Table* table = nullptr;
  const Row* row = nullptr;
  Entry entry = nullptr;
};

// In these, `first` is a library's first selection, and `key` has a value for each axis of its key.
Found find(const Selection& first, const Value* key, int arch);

[[noreturn]] void throw_miss(const Selection& first, const Value* key, int arch);

// The points of all the selections, each once, in the order of their keys.
std::vector<Found> linked(const Selection& first);

std::vector<std::string_view> backend_names(const Chain& chain);

// Throws std::invalid_argument or MissingKernel unless the chain was built with this back end.
Span<Route> only(const Chain& chain, std::string_view backend);

[[noreturn]] void throw_unserved(const Chain& chain, Span<Route> tried, const Value* key);

// `Callable` is a pointer to a function, or the DeviceFunction of launch.h.
template <typename Callable>
Callable callable_of(const Found& found) {
  if constexpr (std::is_pointer_v<Callable>) {
    return reinterpret_cast<Callable>(found.entry());
  } else {
    return Callable(found);
  }
}

// The arguments are passed as lvalues, since a back end that declines must leave them to the next.
template <typename Callable, typename Declined, typename... Args>
auto serve(const Chain& chain, Span<Route> routes, const Value* key,
           [[maybe_unused]] Declined declined, Args&... args) {
  using Result = std::invoke_result_t<Callable, Args&...>;
  for (const Route& route : routes) {
    const Found found = find(**route.first, key, kCurrentArch);
    if (!found.row) continue;
    const Callable function = callable_of<Callable>(found);
    if constexpr (std::is_void_v<Result>) {
      function(args...);
      return Served<void>{route.backend};
    } else {
      Result result = function(args...);
      if (declined(route.declines, result)) continue;
      return Served<Result>{static_cast<Result&&>(result), route.backend};
    }
  }
  throw_unserved(chain, routes, key);
}

}  // namespace internal
}  // namespace kernelgen
