// How the tuner runs one problem, and checks its result.
#include <memory>
#include <stdexcept>
#include <vector>

#include "gemm/reference.h"
#include "gemm/tuned.tuner.h"

class Trial {
 public:
  explicit Trial(const gemm::tuned::Key& key) {
    const bool fp8 = key.dtype == "fp8_e4m3";
    const auto matrix = [&](size_t rows, unsigned seed) {
      void* data = allocate<char>(rows * key.k * (fp8 ? 1 : 2));
      gemm::fill_matrix(data, rows * key.k, fp8, seed);
      return data;
    };
    const auto scales = [&](size_t rows, unsigned seed) {
      float* data = fp8 ? allocate<float>(rows) : nullptr;
      if (fp8) gemm::fill_scales(data, rows, seed);
      return data;
    };
    out_bytes_ = key.m * key.n * 2;
    arguments_ = {matrix(key.m, 1), matrix(key.n, 2), allocate<char>(out_bytes_),
                  scales(key.m, 3), scales(key.n, 4), int(key.m),
                  int(key.n),       int(key.k),       nullptr};
    sums_ = allocate<float>(key.m * key.n);
    wrong_ = allocate<bool>(1);
    gemm::multiply(arguments_, sums_);
  }

  void reset() { cudaMemset(arguments_.out, 0xff, out_bytes_); }  // NaNs.

  cudaError_t run(const gemm::tuned::Kernel& kernel) const { return kernel(arguments_); }

  bool check() const {
    bool wrong = true;
    cudaMemset(wrong_, 0, 1);
    gemm::compare(arguments_, sums_, wrong_);
    cudaMemcpy(&wrong, wrong_, 1, cudaMemcpyDeviceToHost);
    return !wrong;
  }

 private:
  template <typename T>
  T* allocate(size_t count) {
    void* data = nullptr;
    if (const cudaError_t error = cudaMalloc(&data, count * sizeof(T))) {
      throw std::runtime_error(cudaGetErrorString(error));
    }
    memory_.emplace_back(data, cudaFree);
    return static_cast<T*>(data);
  }

  std::vector<std::unique_ptr<void, decltype(&cudaFree)>> memory_;
  gemm::Arguments arguments_;
  size_t out_bytes_;
  float* sums_;
  bool* wrong_;
};

int main() { return gemm::tuned::tune<Trial>(); }
