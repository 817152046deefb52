#undef NDEBUG
#include <cassert>

#include "sum/tuned.dispatch.h"

int main() {
  assert(acme::tuned::get({"fp32", 10}).params.tile[0] == 8);
  assert(acme::tuned::find({"fp32", 1000})->params.tile[0] == 64);
  assert(!acme::tuned::find({"fp16", 8}));

  // Both winners decline an odd count, so the default serves it.
  const float x[] = {1, 2, 4};
  float total = 0;
  assert(acme::tuned::call({"fp32", 3}, x, 3, &total).result == 0 && total == 7);
}
