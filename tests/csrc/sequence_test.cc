// Lengths and indices come from device memory unchecked, so no value may lead outside a tensor.
#include "csrc/attention/core/sequence.h"

#include "tests/csrc/expect.h"

namespace flash {
namespace {

constexpr int kRows = 10;
constexpr int32_t kAnyValues[] = {INT32_MIN, -1, 0, 1, 2, kRows - 1, kRows, kRows + 1, INT32_MAX};

bool is_inside(Span span) {
  return span.start >= 0 && span.length >= 0 && span.start + span.length <= kRows;
}

Params cache(const int32_t& length, const int32_t& entry, const int32_t& leftpad) {
  Params p{};
  p.k_rows = kRows;
  p.cache_batch = 2;
  p.new_rows = 3;
  p.seqused_k = &length;
  p.cache_batch_idx = &entry;
  p.cache_leftpad = &leftpad;
  return p;
}

void test_packed_sequences() {
  for (int32_t start : kAnyValues) {
    for (int32_t end : kAnyValues) {
      const int32_t bounds[] = {start, end};
      const Span span = Sequences{bounds, nullptr, 1, kRows}.span(0);
      EXPECT(is_inside(span), start, end);
      if (0 <= start && start <= end && end <= kRows) {
        EXPECT(span.start == start && span.length == end - start, start, end);
      }
    }
  }
}

void test_keys_include_the_appended_rows() {
  const Span keys = key_span(cache(5, 1, 2), 0);
  EXPECT(keys.batch == 1 && keys.start == 2 && keys.length == 6);
}

void test_any_cache_indices() {
  for (int32_t length : kAnyValues) {
    for (int32_t entry : kAnyValues) {
      for (int32_t leftpad : kAnyValues) {
        const Params p = cache(length, entry, leftpad);
        for (Span span : {append_span(p, 0), key_span(p, 0)}) {
          EXPECT(is_inside(span) && span.batch >= 0 && span.batch < 2, length, entry, leftpad);
        }
      }
    }
  }
}

}  // namespace
}  // namespace flash

int main() {
  flash::test_packed_sequences();
  flash::test_keys_include_the_appended_rows();
  flash::test_any_cache_indices();
  return expect::exit_status();
}
