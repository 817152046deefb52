#include "tests/csrc/expect.h"
#include "tests/gpu/batched.dispatch.h"
#include "tests/gpu/configured.dispatch.h"
#include "tests/gpu/counter.h"
#include "tests/gpu/relocatable.dispatch.h"

// What the kernel stores.
template <typename Kernel>
static int run(const Kernel& kernel) {
  int* on_device = nullptr;
  int result = -1;
  cudaMalloc(reinterpret_cast<void**>(&on_device), sizeof result);
  cudaMemset(on_device, 0, sizeof result);
  kernel(on_device);
  EXPECT(cudaGetLastError() == cudaSuccess);
  cudaMemcpy(&result, on_device, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(on_device);
  return result;
}

int main() {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess) {
    std::cout << "needs a GPU\n";
    return 77;
  }
  for (const int n : {16, 32, 64}) {
    EXPECT(run(batched::get({n})) == n);
    EXPECT(run(configured::get({n})) == n);
  }
  EXPECT(run(relocatable::get({16})) == 16);
  EXPECT(run(relocatable::get({32})) == 32);
  EXPECT(!relocatable::find({64}));
  EXPECT(total() == 48);
  return expect::exit_status();
}
