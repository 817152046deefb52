// Reads the arguments of a call from Python one after another, straight into the C++ API's structs.
#pragma once

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/array.h>

#include <optional>
#include <string_view>
#include <vector>

#include "csrc/common/binding.h"

namespace flash {

class ArgumentReader {
 public:
  // With `may_end_early`, the fields of the arguments that are left out keep their values.
  explicit ArgumentReader(tvm::ffi::PackedArgs arguments, bool may_end_early = false)
      : arguments_(arguments),
        may_end_early_(may_end_early),
        call_(peek<FfiTensor>("the first argument")) {}

  // The stream and the temporary memory of the first argument's device.
  FfiCall& call() { return call_; }

  // Each of these takes the next argument, or raises a TypeError that has its `name`.
  template <typename T>
  void operator()(std::string_view name, T& field) {
    field = take<T>(name);
  }

  void operator()(std::string_view name, Tensor& field) {
    field = call_.tensor(take<FfiTensor>(name));
  }

  template <typename T>
  void operator()(std::string_view name, std::optional<T>& field) {
    if (next_ < arguments_.size() && arguments_[next_] == nullptr) {
      ++next_;
      field.reset();
    } else {
      (*this)(name, field.emplace());
    }
  }

  bool has_ended_early() const { return may_end_early_ && next_ == arguments_.size(); }

  void expect_end() const {
    if (next_ == arguments_.size()) return;
    TVM_FFI_THROW(TypeError) << "the call has " << arguments_.size() << " arguments; expected "
                             << next_;
  }

 private:
  template <typename T>
  T peek(std::string_view name) const {
    if (next_ == arguments_.size()) TVM_FFI_THROW(TypeError) << name << " is missing";
    const tvm::ffi::AnyView argument = arguments_[next_];
    if (const std::optional<T> value = argument.try_cast<T>()) return *value;
    TVM_FFI_THROW(TypeError) << name << " has type " << argument.GetTypeKey() << "; expected "
                             << tvm::ffi::TypeTraits<T>::TypeStr();
    TVM_FFI_UNREACHABLE();
  }

  template <typename T>
  T take(std::string_view name) {
    const T value = peek<T>(name);
    ++next_;
    return value;
  }

  tvm::ffi::PackedArgs arguments_;
  bool may_end_early_;
  int next_ = 0;
  FfiCall call_;
};

// XLA can pass no None, and puts scalars, inputs and results in that order. So its first value is
// an int64 array that gives the place of each argument among the values, or 0 for None.
inline std::vector<TVMFFIAny> reorder_from_xla(const TVMFFIAny* values) {
  std::vector<TVMFFIAny> arguments;
  const auto& first = *reinterpret_cast<const tvm::ffi::AnyView*>(values);
  for (const int64_t place : first.cast<tvm::ffi::Array<int64_t>>()) {
    arguments.push_back(place == 0 ? TVMFFIAny{} : values[place]);
  }
  return arguments;
}

}  // namespace flash

// Exports `void function(ArgumentReader&)` under `name`. apache-tvm-ffi's own macro needs a C++
// parameter for each argument, and a tuple costs an allocation in every call.
#define FLASH_EXPORT_READER_FUNC(name, function)                                                \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_##name(void*, const TVMFFIAny* arguments,         \
                                                     int32_t count, TVMFFIAny*) {               \
    TVM_FFI_SAFE_CALL_BEGIN();                                                                  \
    flash::ArgumentReader read({reinterpret_cast<const tvm::ffi::AnyView*>(arguments), count}); \
    read.call().run([&] { function(read); });                                                   \
    TVM_FFI_SAFE_CALL_END();                                                                    \
  }

// Exports a function that is already exported as `name` again, as `name`_for_xla.
#define FLASH_EXPORT_FOR_XLA(name)                                                             \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_##name##_for_xla(void*, const TVMFFIAny* values, \
                                                               int32_t, TVMFFIAny* result) {   \
    TVM_FFI_SAFE_CALL_BEGIN();                                                                 \
    const std::vector<TVMFFIAny> arguments = flash::reorder_from_xla(values);                  \
    return __tvm_ffi_##name(nullptr, arguments.data(), arguments.size(), result);              \
    TVM_FFI_SAFE_CALL_END();                                                                   \
  }
