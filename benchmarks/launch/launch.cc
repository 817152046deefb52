// The host's time for one launch of a device-only point, beside `<<<>>>` in an ordinary point.
//
//     ./bazelw run //benchmarks/launch
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <vector>

#include "benchmarks/launch/chevrons.dispatch.h"
#include "benchmarks/launch/device_only.dispatch.h"

namespace {

constexpr int kTurns = 301;
constexpr int kLaunches = 200;  // Few enough that the driver's queue never fills.

template <typename Call>
double nanoseconds_each(Call call) {
  cudaDeviceSynchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kLaunches; ++i) call();
  const std::chrono::duration<double, std::nano> all = std::chrono::steady_clock::now() - start;
  return all.count() / kLaunches;
}

// The calls take turns. Prints the median of each.
template <typename... Calls>
void race(size_t shared_bytes, Calls... calls) {
  std::array<std::vector<double>, sizeof...(Calls)> times;
  for (int turn = 0; turn < kTurns; ++turn) {
    size_t index = 0;
    (times[index++].push_back(nanoseconds_each(calls)), ...);
  }
  std::printf("| %zu |", shared_bytes);
  for (std::vector<double>& each : times) {
    std::sort(each.begin(), each.end());
    std::printf(" %.0f |", each[kTurns / 2]);
  }
  std::printf("\n");
}

}  // namespace

int main() {
  cudaStream_t stream;
  cudaError_t status = cudaStreamCreate(&stream);
  const auto note = [&](cudaError_t result) { status = status ? status : result; };
  if (status == cudaSuccess) {
    std::printf(
        "Nanoseconds on the host for one launch.\n\n"
        "| shared bytes | `<<<>>>` | `launch` | `get` and `<<<>>>` | `get` and `launch` |\n"
        "| --- | --- | --- | --- | --- |\n");
    const Payload payload{};
    const auto ordinary = chevrons::get({1});
    const auto kernel = device_only::get({1});
    for (const size_t bytes : {0, kLargeSharedBytes}) {
      race(
          bytes, [&] { ordinary(bytes, stream, payload); },
          [&] { note(kernel.launch({1, 32, bytes, stream}, payload)); },
          [&] { chevrons::get({1})(bytes, stream, payload); },
          [&] { note(device_only::get({1}).launch({1, 32, bytes, stream}, payload)); });
    }
    note(cudaGetLastError());
    note(cudaDeviceSynchronize());
  }
  if (status != cudaSuccess) std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(status));
  return status != cudaSuccess;
}
