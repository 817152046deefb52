#undef NDEBUG
#include <cassert>

#include "fill/fill.dispatch.h"
#include "fill/hopper.dispatch.h"
#include "fill/portable.dispatch.h"

int main() {
  const auto candidates = fill::candidates({"fp32", 8}, 90);
  assert(candidates.size() == 2 && candidates[0].backend == "hopper");
  assert(fill::candidates({"fp32", 6}, 90).size() == 1 && !hopper::find({"fp32", 8}, 80));

  // An empty grid fails, with a GPU or without.
  const hopper::Kernel kernel = hopper::get({"fp32", 8}, 90);
  assert(kernel.key.alignment == 4 && kernel.params.threads == 128 && kernel.shared_bytes == 512);
  kernelgen::Launch launch{0, 128, kernel.shared_bytes, cudaStreamPerThread};
  launch.cluster = {1, 1, 1};
  launch.overlap = true;
  assert(kernel.launch(launch, nullptr, 0, 1.f) != cudaSuccess);
  assert(kernel.siblings.first.launch({0, 1}, nullptr) != cudaSuccess);

  const auto served = fill::call(
      {"fp32", 8}, [](const hopper::Kernel&) { return cudaErrorNotSupported; },
      [](const portable::Kernel&) { return cudaSuccess; });
  assert(served.result == cudaSuccess && served.backend == "portable");
}
