#include "csrc/tuning/array.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <random>

#include "csrc/common/device.h"

namespace flash::tuned {
namespace {

// Calls `visit` with a number of the type that a value of an axis stands for, and torch's name.
template <typename Visit>
void with_type(std::string_view dtype, Visit visit) {
  if (dtype == "fp16") return visit(__half(), "float16");
  if (dtype == "bf16") return visit(__nv_bfloat16(), "bfloat16");
  if (dtype == "e4m3") return visit(__nv_fp8_e4m3(), "float8_e4m3fn");
  if (dtype == "e5m2") return visit(__nv_fp8_e5m2(), "float8_e5m2");
  return dtype == "fp32" ? visit(float(), "float32") : visit(int32_t(), "int32");
}

}  // namespace

Array::Array(std::string_view dtype, std::initializer_list<int64_t> shape) {
  with_type(dtype, [&](auto number, const char* name) {
    element_bytes_ = sizeof(number);
    tensor_.dtype = name;
  });
  tensor_.rank = shape.size();
  std::copy(shape.begin(), shape.end(), tensor_.shape.begin());
  int64_t count = 1;
  for (int axis = tensor_.rank - 1; axis >= 0; --axis) {
    tensor_.strides[axis] = count;
    count *= tensor_.shape[axis];
  }
  bytes_ = count * element_bytes_;
  check_cuda(cudaGetDevice(&tensor_.device), "finding the GPU");
  check_cuda(cudaMalloc(&tensor_.data, bytes_), "allocating a tensor");
  memory_.reset(tensor_.data, cudaFree);
}

void Array::fill_randomly(unsigned seed) {
  constexpr int kPeriod = 65537;  // A prime, so that no two rows of a head are alike.
  std::mt19937 bits(seed);
  std::normal_distribution<float> normal;
  with_type(dtype_axis(tensor_), [&](auto number, const char*) {
    std::vector<decltype(number)> pattern(kPeriod);
    for (auto& each : pattern) each = decltype(number)(normal(bits));
    repeat(pattern);
  });
}

void Array::fill_with_nan() { check_cuda(cudaMemset(tensor_.data, 0xff, bytes_), "clearing"); }

void Array::repeat(const void* pattern, size_t bytes) {
  char* const data = static_cast<char*>(tensor_.data);
  check_cuda(cudaMemcpy(data, pattern, std::min(bytes, bytes_), cudaMemcpyDefault), "filling");
  for (size_t done = bytes; done < bytes_; done *= 2) {
    check_cuda(cudaMemcpy(data + done, data, std::min(done, bytes_ - done), cudaMemcpyDefault),
               "filling");
  }
}

std::vector<Row> Array::last_head() const {
  const auto [batch, count, heads, width] = tensor_.shape;
  const int64_t first = (batch - 1) * tensor_.strides[0] + (heads - 1) * width;
  const size_t row_bytes = width * element_bytes_;
  std::vector<Row> rows(count, Row(width));
  with_type(dtype_axis(tensor_), [&, count = count, width = width](auto number, const char*) {
    std::vector<decltype(number)> copy(count * width);
    check_cuda(
        cudaMemcpy2D(copy.data(), row_bytes, static_cast<decltype(number)*>(tensor_.data) + first,
                     tensor_.strides[1] * element_bytes_, row_bytes, count, cudaMemcpyDeviceToHost),
        "reading a tensor");
    for (size_t i = 0; i < copy.size(); ++i) rows[i / width][i % width] = float(copy[i]);
  });
  return rows;
}

}  // namespace flash::tuned
