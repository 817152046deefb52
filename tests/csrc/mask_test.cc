// Compares Mask's ranges with its definition, one query and one key at a time.
#include "csrc/attention/core/mask.h"

#include "csrc/attention/core/params.h"
#include "tests/csrc/expect.h"

namespace flash {
namespace {

bool sees(const Mask& mask, int query, int key) {
  const int ahead = (key - mask.keys) - (query - mask.queries);
  const int diagonal = key - ahead, chunk = mask.chunk.value;
  if (chunk > 0 && (diagonal < 0 || diagonal / chunk != key / chunk)) return false;
  return -mask.left <= ahead && ahead <= mask.right;
}

bool contains(Range range, int index) { return range.begin <= index && index < range.end; }

void test_keys_of_a_tile(const Mask& mask, int first, int last) {
  for (int key = -1; key <= mask.keys; ++key) {
    int seers = 0;
    for (int query = first; query <= last; ++query) {
      seers += key >= 0 && key < mask.keys && sees(mask, query, key);
    }
    EXPECT(contains(mask.keys_seen(first, last), key) == (seers > 0), first, last, key);
    EXPECT(contains(mask.keys_seen_by_all(first, last), key) == (seers == last - first + 1), first,
           last, key);
  }
}

void test_queries_of_a_tile(const Mask& mask, int first, int last) {
  for (int query = -1; query <= mask.queries; ++query) {
    bool any = false;
    for (int key = first; key <= last; ++key) {
      any |= query >= 0 && query < mask.queries && sees(mask, query, key);
    }
    EXPECT(contains(mask.queries_seeing(first, last), query) == any, first, last, query);
  }
}

void test_every_tile(const Mask& mask) {
  for (int last = 0; last < greater(mask.queries, mask.keys); ++last) {
    for (int first = 0; first <= last; ++first) {
      if (last < mask.queries) test_keys_of_a_tile(mask, first, last);
      if (last < mask.keys) test_queries_of_a_tile(mask, first, last);
    }
  }
}

void test_causal_is_aligned_bottom_right() {
  EXPECT(Mask{2, 5, kUnlimited, 0}.keys_seen(0, 0).end == 4);
  EXPECT(Mask{5, 2, kUnlimited, 0}.keys_seen(2, 2).end == 0);
  EXPECT(Mask{5, 2, kUnlimited, 0}.keys_seen(3, 3).end == 1);
}

void test_the_longest_sequences_do_not_overflow() {
  const Range keys = Mask{1, kMaxLength, kUnlimited, kUnlimited}.keys_seen(0, 0);
  EXPECT(keys.begin == 0 && keys.end == kMaxLength);
  const Range one = Mask{kMaxLength, 1, kUnlimited, kUnlimited}.keys_seen(0, 0);
  EXPECT(one.begin == 0 && one.end == 1);
}

void test_a_divisor_is_exact() {
  for (int value : {1, 2, 3, 7, 48, 131, 8192, 1000003, (1 << 30) - 1, 1 << 30}) {
    const int last_multiple = INT32_MAX / value * value;
    for (int number : {0, value - 1, value, last_multiple - 1, last_multiple, INT32_MAX}) {
      EXPECT(Divisor::of(value).quotient(number) == number / value, number, value);
    }
  }
}

}  // namespace
}  // namespace flash

int main() {
  using namespace flash;
  for (int queries : {0, 1, 4, 9}) {
    for (int keys : {0, 1, 4, 9}) {
      for (int left : {0, 2, kUnlimited}) {
        for (int right : {0, 3, kUnlimited}) {
          for (Divisor chunk : {Divisor{}, Divisor::of(1), Divisor::of(3)}) {
            test_every_tile({queries, keys, left, right, chunk});
          }
        }
      }
    }
  }
  test_a_divisor_is_exact();
  test_causal_is_aligned_bottom_right();
  test_the_longest_sequences_do_not_overflow();
  return expect::exit_status();
}
