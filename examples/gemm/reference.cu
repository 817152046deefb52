#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include "gemm/reference.h"

namespace gemm {
namespace {

constexpr int kBlocks = 2048;
constexpr int kThreads = 256;
constexpr int kTile = 32;

template <typename Function>
__global__ void for_each(size_t count, Function function) {
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    function(i);
  }
}

// Between `low` and `high`, from the finaliser of SplitMix64.
template <typename Element>
struct Uniform {
  Element* data;
  float low, high;
  unsigned seed;

  __device__ void operator()(size_t index) const {
    unsigned long long bits = index * 0x9e3779b97f4a7c15 + seed;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    data[index] = Element(low + (high - low) * (bits >> 40) * 0x1p-24f);
  }
};

template <typename Element>
void fill(void* data, size_t count, float low, float high, unsigned seed) {
  for_each<<<kBlocks, kThreads>>>(count,
                                  Uniform<Element>{static_cast<Element*>(data), low, high, seed});
}

template <typename Element>
__global__ void multiply_tile(Arguments given, float* sums) {
  __shared__ float a[kTile][kTile + 1], b[kTile][kTile + 1];
  const int x = threadIdx.x, y = threadIdx.y;
  const size_t top = blockIdx.y * kTile, left = blockIdx.x * kTile;
  float sum = 0;
  for (int first = 0; first < given.k; first += kTile) {
    const auto load = [&](const void* matrix, size_t row, size_t rows) {
      if (row >= rows || first + x >= given.k) return 0.0f;
      return float(static_cast<const Element*>(matrix)[row * given.k + first + x]);
    };
    a[y][x] = load(given.a, top + y, given.m);
    b[y][x] = load(given.b, left + y, given.n);
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += a[y][i] * b[x][i];
    __syncthreads();
  }
  if (top + y < given.m && left + x < given.n) sums[(top + y) * given.n + left + x] = sum;
}

struct Comparison {
  Arguments given;
  const float* sums;
  bool* wrong;

  // A typical sum is sqrt(k). Hopper adds FP8 products with about 14 bits of precision.
  __device__ void operator()(size_t index) const {
    const bool fp8 = given.a_scale;
    const float scale = fp8 ? given.a_scale[index / given.n] * given.b_scale[index % given.n] : 1;
    const float found = float(static_cast<const __nv_bfloat16*>(given.out)[index]) / scale;
    const float allowed = fp8 ? 0.05f * fabsf(sums[index]) + 0.2f * sqrtf(given.k)
                              : 0.005f * fabsf(sums[index]) + 0.005f * sqrtf(given.k);
    if (!(fabsf(found - sums[index]) <= allowed)) *wrong = true;
  }
};

}  // namespace

void fill_matrix(void* data, size_t count, bool fp8, unsigned seed) {
  const float limit = sqrtf(3);
  (fp8 ? fill<__nv_fp8_e4m3> : fill<__nv_bfloat16>)(data, count, -limit, limit, seed);
}

void fill_scales(float* data, size_t count, unsigned seed) {
  fill<float>(data, count, 0.5f, 2.0f, seed);
}

void multiply(const Arguments& arguments, float* sums) {
  const dim3 grid((arguments.n + kTile - 1) / kTile, (arguments.m + kTile - 1) / kTile);
  const auto kernel =
      arguments.a_scale ? multiply_tile<__nv_fp8_e4m3> : multiply_tile<__nv_bfloat16>;
  kernel<<<grid, dim3(kTile, kTile)>>>(arguments, sums);
}

void compare(const Arguments& arguments, const float* sums, bool* wrong) {
  for_each<<<kBlocks, kThreads>>>(size_t(arguments.m) * arguments.n,
                                  Comparison{arguments, sums, wrong});
}

}  // namespace gemm
