// Carries values between the typed fields of a generated header and the tables, which are untyped.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "kernelgen/table.h"

namespace kernelgen::internal {

// One field of a key. It refers to a string or a tuple, and so must not outlive the key.
struct Value {
  Value() = default;
  Value(bool boolean) : type(Type::kBool), number(boolean) {}
  Value(int64_t integer) : type(Type::kInt), number(integer) {}
  Value(double floating) : type(Type::kFloat), real(floating) {}
  Value(std::string_view string) : type(Type::kString), text(string) {}
  template <typename T>
  Value(const std::optional<T>& optional) : Value(optional ? Value(*optional) : Value()) {}
  template <typename T, size_t N>
  Value(const std::array<T, N>& array)
      : type(Type::kTuple), number(N), tuple(array.data()), item_of(array_item<T>) {}
  template <typename... T>
  Value(const std::tuple<T...>& items)
      : type(Type::kTuple), number(sizeof...(T)), tuple(&items), item_of(tuple_item<T...>) {}

  Value item(size_t index) const { return item_of(tuple, index); }

  Type type = Type::kNone;
  int64_t number = 0;  // Also the length of a tuple.
  double real = 0;
  std::string_view text;

 private:
  template <typename T>
  static Value array_item(const void* array, size_t index) {
    return static_cast<const T*>(array)[index];
  }

  template <typename... T>
  static std::array<Value, sizeof...(T)> all(const T&... items) {
    return {{items...}};
  }

  template <typename... T>
  static Value tuple_item(const void* tuple, size_t index) {
    return std::apply(all<T...>, *static_cast<const std::tuple<T...>*>(tuple))[index];
  }

  const void* tuple = nullptr;
  Value (*item_of)(const void*, size_t) = nullptr;
};

// `Field<T>::of` gives a table's value as a field of type T.
template <typename T>
struct Field {
  static T of(const Constant& constant) { return static_cast<T>(constant.number); }
};

template <>
struct Field<double> {
  static double of(const Constant& constant) { return constant.real; }
};

template <>
struct Field<std::string_view> {
  static std::string_view of(const Constant& constant) { return {constant.text, constant.length}; }
};

template <typename T>
struct Field<std::optional<T>> {
  static std::optional<T> of(const Constant& constant) {
    if (constant.type == Type::kNone) return std::nullopt;
    return Field<T>::of(constant);
  }
};

template <typename Tuple, size_t... Index>
Tuple tuple_of(const Constant& constant, std::index_sequence<Index...>) {
  if (constant.items.size() != sizeof...(Index)) return {};
  return {Field<std::tuple_element_t<Index, Tuple>>::of(constant.items[Index])...};
}

template <typename T, size_t N>
struct Field<std::array<T, N>> {
  static std::array<T, N> of(const Constant& constant) {
    return tuple_of<std::array<T, N>>(constant, std::make_index_sequence<N>());
  }
};

template <typename... T>
struct Field<std::tuple<T...>> {
  static std::tuple<T...> of(const Constant& constant) {
    return tuple_of<std::tuple<T...>>(constant, std::index_sequence_for<T...>());
  }
};

inline const Constant& value_of(const Row& row, const Axis& axis) {
  return axis.values[row.values[axis.column]];
}

// None if the table lacks the axis, as a chain's back end may.
const Constant& value_by_id(const Table& table, const Row& row, uint64_t axis);

// The same, but quicker if the axis is at this index of the table's `params`.
inline const Constant& value_by_id(const Table& table, const Row& row, uint64_t axis,
                                   size_t index) {
  const bool is_there = index < table.params.size() && table.params[index].id == axis;
  return is_there ? value_of(row, table.params[index]) : value_by_id(table, row, axis);
}

}  // namespace kernelgen::internal
