// A search of a tuning's table takes as long as a launch, and most calls repeat a recent one.
#pragma once

#include <cstring>
#include <functional>
#include <string_view>

#include "kernelgen/lookup.h"
#include "kernelgen/tuning.h"

namespace kernelgen::internal {

// All that a call's first choice among the linked points depends on, as bytes.
class Question {
 public:
  Question(const TunedCall& call, int arch, int model) {
    add(&call.tuning, call.routes.first, call.routes.last, arch, model, selection_changes());
    size_t depth = 0;
    for (const Route& route : call.routes) {
      depth = (*route.first)->table->key.size();
      // A further selection may come and go with another library's copy of this code.
      if (__atomic_load_n(&(*route.first)->next, __ATOMIC_ACQUIRE)) size_ = kRoom + 1;
    }
    for (size_t index = 0; index < depth; ++index) add_value(call.key[index]);
    append(call.sizes, call.tuning.sizes.size() * sizeof(int64_t));
  }

  // Returns what `search()` returned when this thread last had this question, or else calls it.
  template <typename Search>
  Choice answer(Search search) const {
    struct Known {
      size_t size = 0;
      char bytes[kRoom] = {};
      Choice choice;
    };
    static thread_local Known recent[32];
    if (size_ > kRoom) return search();
    const std::string_view own(bytes_, size_);
    Known& known = recent[std::hash<std::string_view>()(own) % std::size(recent)];
    if (own != std::string_view(known.bytes, known.size)) {
      known.choice = search();
      known.size = own.copy(known.bytes, kRoom);
    }
    return known.choice;
  }

 private:
  static constexpr size_t kRoom = 192;  // A longer question is searched for each time.

  void append(const void* data, size_t count) {
    if (count > 0 && size_ + count <= kRoom) std::memcpy(bytes_ + size_, data, count);
    size_ += count;
  }

  template <typename... Parts>
  void add(Parts... parts) {
    (append(&parts, sizeof(parts)), ...);
  }

  void add_value(const Value& value) {
    add(static_cast<char>(value.type));
    if (value.type == Type::kFloat) return add(value.real);
    add(value.type == Type::kString ? static_cast<int64_t>(value.text.size()) : value.number);
    append(value.text.data(), value.text.size());
    for (int64_t index = 0; value.type == Type::kTuple && index < value.number; ++index) {
      add_value(value.item(index));
    }
  }

  char bytes_[kRoom];
  size_t size_ = 0;
};

}  // namespace kernelgen::internal
