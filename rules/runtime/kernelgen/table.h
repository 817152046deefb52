// The layout of generated dispatch tables. Every table includes this, so it stays cheap to parse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kernelgen::internal {

template <typename T>
struct Span {
  const T* first = nullptr;
  const T* last = nullptr;

  constexpr const T* begin() const { return first; }
  constexpr const T* end() const { return last; }
  constexpr size_t size() const { return last - first; }
  constexpr const T& operator[](size_t index) const { return first[index]; }
};

template <typename T, size_t N>
constexpr Span<T> span(const T (&array)[N]) {
  return {array, array + N};
}

enum class Type { kBool, kInt, kString };

struct Axis {
  std::string_view name;
  Type type;
  Span<std::string_view> strings;  // Sorted. A row holds a string as its index here.
};

// A cubin or PTX, and the compute capabilities that run it. rules/private/archs.bzl has the rule.
struct Code {
  int lowest;
  int highest;
  int rank;  // Higher is better.
};

using AnyFunction = void (*)();

// One declared point, built or not.
struct Row {
  const int64_t* key;
  AnyFunction (*entry)();  // Returns the point's function. Null if the point is not linked.
  Span<Code> codes;        // What the requested archs leave of it. Empty if it runs anywhere.
  Span<Code> declared;     // What it was written for. Empty if it suits any arch.
  const char* text;
  const char* json;
  const char* advice;  // How to undo the selections that dropped it.
};

struct Table {
  const char* id;
  const char* label;
  Span<Axis> axes;  // The exact axes, then those that round up.
  size_t exact_axes;
  Span<Row> rows;         // Sorted by key, then in the order of declaration.
  int (*current_arch)();  // Null if no row depends on the arch.
  const char* requested_archs;
  const char* built;  // A summary, for messages.
};

struct Backend {
  std::string_view name;
  const Table* table;
};

struct Chain {
  const char* label;
  Span<Backend> order;
  Span<Backend> left_out;
};

// The compute capability of the current CUDA device, such as 90, or 0 if there is none.
int current_cuda_arch();

}  // namespace kernelgen::internal
