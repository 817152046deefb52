// Runs one case on each device-only library. Each case has a process of its own, so that its
// launches are the first.
#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/csrc/expect.h"
#include "tests/gpu/by_nvcc.dispatch.h"
#include "tests/gpu/by_nvrtc.dispatch.h"
#include "tests/gpu/from_ptx.dispatch.h"

#define EXPECT_OK(...)                                         \
  do {                                                         \
    const cudaError_t status_ = (__VA_ARGS__);                 \
    EXPECT(status_ == cudaSuccess, cudaGetErrorName(status_)); \
  } while (false)

namespace {

using kernelgen::Launch;

constexpr int kSkipped = 77;
constexpr char kBias = 3;
constexpr Sample kSample{5, 700.0, {0, 0, 90000}};

// Zeros on the current device.
class Ints {
 public:
  explicit Ints(size_t count) : count_(count) {
    EXPECT_OK(cudaMalloc(reinterpret_cast<void**>(&data_), count * sizeof(int)));
    EXPECT_OK(cudaMemset(data_, 0, count * sizeof(int)));
    EXPECT_OK(cudaDeviceSynchronize());
  }
  Ints(const Ints&) = delete;
  ~Ints() { cudaFree(data_); }

  int* data() const { return data_; }

  std::vector<int> read() const {
    std::vector<int> values(count_);
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT_OK(cudaMemcpy(values.data(), data_, count_ * sizeof(int), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  size_t count_;
  int* data_ = nullptr;
};

// What `runs` launches of a point's own kernel leave.
std::vector<int> expected(int n, int count, int runs = 1) {
  std::vector<int> values;
  for (int i = 0; i < count; ++i) values.push_back(runs * (n * i + 90708));
  return values;
}

int sum_below(int words) { return int64_t{words} * (words - 1) / 2; }

int attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  EXPECT_OK(cudaGetDevice(&device));
  EXPECT_OK(cudaDeviceGetAttribute(&value, which, device));
  return value;
}

// What the kernel `sum` has left for its dynamic shared memory.
int most_words() { return (attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - 1024) / 4; }

template <typename Kernel>
cudaError_t launch_sum(const Kernel& kernel, int* x, int words, cudaStream_t stream = nullptr) {
  return kernel.siblings.sum.launch({1, 256, words * sizeof(int), stream}, x, words);
}

template <typename Kernel>
int compiled_arch(const Kernel& kernel) {
  const Ints x(1);
  EXPECT_OK(kernel.siblings.arch.launch({1, 1}, x.data()));
  return x.read()[0];
}

template <typename Kernel>
void results(const Kernel& kernel) {
  const Ints x(24 * 64);
  for (const cudaStream_t stream : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    EXPECT_OK(kernel.launch({{2, 3, 4}, {8, 4, 2}, 0, stream}, kBias, x.data(), kSample));
  }
  EXPECT(kernel.shared_bytes == kernel.key.n * sizeof(Sample), kernel.shared_bytes);
  EXPECT(x.read() == expected(kernel.key.n, 24 * 64, 3), kernel.point);
}

template <typename Kernel>
void shared_memory(const Kernel& kernel) {
  for (const int words : {100, 12 * 1024, most_words(), 100}) {
    const Ints x(1);
    EXPECT_OK(launch_sum(kernel, x.data(), words));
    EXPECT(x.read()[0] == sum_below(words), words);
  }
}

// The threads have made no other call of CUDA, and so have no context.
template <typename Kernel>
void threads(const Kernel& kernel) {
  constexpr int kThreads = 16;
  const int words = most_words();
  const Ints sums(kThreads);
  std::vector<cudaError_t> statuses(kThreads);
  std::vector<std::thread> running;
  std::atomic<int> ready{0};
  for (int i = 0; i < kThreads; ++i) {
    running.emplace_back([&, i] {
      for (++ready; ready < kThreads;) std::this_thread::yield();
      statuses[i] = launch_sum(kernel, sums.data() + i, words);
    });
  }
  for (std::thread& thread : running) thread.join();
  for (const cudaError_t status : statuses) EXPECT_OK(status);
  EXPECT(sums.read() == std::vector<int>(kThreads, sum_below(words)));
}

template <typename Kernel>
void several_devices(const Kernel& kernel) {
  for (const int device : {1, 0, 1}) {
    EXPECT_OK(cudaSetDevice(device));
    results(kernel);
    shared_memory(kernel);
  }
}

template <typename Kernel>
void device_reset(const Kernel& kernel) {
  shared_memory(kernel);
  EXPECT_OK(cudaDeviceReset());
  EXPECT_OK(kernel.siblings.empty.launch({1, 1}));
  shared_memory(kernel);
}

template <typename Kernel>
void graph(const Kernel& kernel) {
  const int words = most_words();
  const Ints x(64), sum(1);
  cudaStream_t stream;
  cudaGraph_t captured;
  cudaGraphExec_t runnable;
  EXPECT_OK(cudaStreamCreate(&stream));
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_OK(kernel.launch({2, 32, 0, stream}, kBias, x.data(), Sample(kSample)));
  EXPECT_OK(launch_sum(kernel, sum.data(), words, stream));
  EXPECT_OK(cudaStreamEndCapture(stream, &captured));
  EXPECT(x.read() == expected(kernel.key.n, 64, 0));

  EXPECT_OK(cudaGraphInstantiate(&runnable, captured, 0));
  EXPECT_OK(cudaGraphLaunch(runnable, stream));
  EXPECT(sum.read()[0] == sum_below(words));
  EXPECT_OK(cudaGraphLaunch(runnable, stream));
  EXPECT(x.read() == expected(kernel.key.n, 64, 2));
  EXPECT_OK(cudaGraphExecDestroy(runnable));
  EXPECT_OK(cudaGraphDestroy(captured));
  EXPECT_OK(cudaStreamDestroy(stream));
}

// More than eight blocks in a cluster need the kernel's consent.
template <typename Kernel>
void clusters(const Kernel& kernel) {
  if (compiled_arch(kernel) < 900) return;
  const Ints x(64);
  for (const dim3 size : {dim3(16), dim3(1), dim3(2, 2), dim3(8)}) {
    EXPECT_OK(kernel.siblings.cluster.launch({{32, 2}, 1, 0, nullptr, size}, x.data()));
    EXPECT(x.read() == std::vector<int>(64, size.x * size.y), size.x);
  }
  EXPECT_OK(kernel.siblings.own_cluster.launch({{32, 2}, 1}, x.data()));
  EXPECT(x.read() == std::vector<int>(64, 16));
}

template <typename Kernel>
void overlap(const Kernel& kernel) {
  const bool can_wait = compiled_arch(kernel) >= 900;
  cudaStream_t stream;
  EXPECT_OK(cudaStreamCreate(&stream));
  for (const bool asked : {false, true}) {
    const Ints x(3);
    Launch launch{1, 1, 0, stream};
    EXPECT_OK(kernel.siblings.first.launch(launch, x.data()));
    launch.overlap = asked;
    EXPECT_OK(kernel.siblings.second.launch(launch, x.data()));
    const int seen = asked && can_wait ? 2 : 1;
    EXPECT(x.read() == std::vector<int>({1, seen, seen}), asked);
  }
  EXPECT_OK(cudaStreamDestroy(stream));
}

// A refused launch runs nothing, and leaves no error for a later call to find.
template <typename Kernel>
void errors(const Kernel& kernel) {
  const Ints x(1);
  const size_t too_much = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) + 1;
  for (const Launch& launch : {Launch{0, 1}, Launch{1, 2048}, Launch{{1, 70000}, 1},
                               Launch{1, 1, too_much}, Launch{1, 1, size_t{1} << 32},
                               Launch{3, 1, 0, nullptr, 2}, Launch{64, 1, 0, nullptr, 64}}) {
    EXPECT(kernel.launch(launch, kBias, x.data(), kSample) != cudaSuccess, launch.grid.x);
    EXPECT_OK(cudaGetLastError());
  }
  EXPECT(x.read()[0] == 0);
  results(kernel);
}

// The cubin of from_ptx is for sm_80, so this card runs what the driver makes of its PTX.
void ptx() {
  EXPECT(compiled_arch(from_ptx::get({1})) == 800);
  EXPECT(compiled_arch(by_nvrtc::get({1})) == 900);
  EXPECT(compiled_arch(by_nvcc::get({1})) == 900);
}

#define ON_EACH_POINT(test)                                    \
  [] {                                                         \
    for (const auto& kernel : by_nvrtc::built()) test(kernel); \
    for (const auto& kernel : by_nvcc::built()) test(kernel);  \
    for (const auto& kernel : from_ptx::built()) test(kernel); \
  }

int skip(const char* need) {
  std::cout << "needs " << need << "\n";
  return kSkipped;
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> cases = {
      {"clusters", ON_EACH_POINT(clusters)},
      {"device_reset", ON_EACH_POINT(device_reset)},
      {"errors", ON_EACH_POINT(errors)},
      {"graph", ON_EACH_POINT(graph)},
      {"overlap", ON_EACH_POINT(overlap)},
      {"ptx", ptx},
      {"results", ON_EACH_POINT(results)},
      {"several_devices", ON_EACH_POINT(several_devices)},
      {"shared_memory", ON_EACH_POINT(shared_memory)},
      {"threads", ON_EACH_POINT(threads)},
  };
  const std::string name = count == 2 ? arguments[1] : "";
  if (!cases.count(name)) {
    std::cerr << "the case is '" << name << "'; the valid choices are:";
    for (const auto& each : cases) std::cerr << " " << each.first;
    std::cerr << "\n";
    return 2;
  }
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess) return skip("a GPU");
  if (name == "several_devices" && devices < 2) return skip("two GPUs");
  if ((name == "clusters" || name == "overlap" || name == "ptx") &&
      attribute(cudaDevAttrComputeCapabilityMajor) < 9) {
    return skip("a GPU of compute capability 9.0 or later");
  }
  EXPECT(by_nvrtc::built().size() == 2 && by_nvcc::built().size() == 2);
  cases.at(name)();
  return expect::exit_status();
}
