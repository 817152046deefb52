// The released fp4.h.
#include "csrc/fp4/fp4.h"

#include "tests/release/kernels/support.h"

namespace {

const cudaStream_t stream = nullptr;

// One row of 32 numbers, and the memory for what it becomes.
struct Buffers {
  alignas(16) __half x[32];
  alignas(16) uint8_t values[16] = {}, scales[512] = {};
  alignas(16) float amax[1] = {}, out[32] = {};

  explicit Buffers(std::initializer_list<float> repeated) {
    for (size_t i = 0; i < 32; ++i) x[i] = __half(repeated.begin()[i % repeated.size()]);
  }

  static flash::Tensor matrix(void* data, std::string_view dtype, int64_t rows, int64_t columns) {
    return {data, dtype, flash::kHost, 2, {rows, columns}, {columns, 1}};
  }

  flash::Tensor row() { return matrix(x, "float16", 1, 32); }
  flash::Tensor column() { return matrix(x, "float16", 32, 1); }
  flash::Tensor value_tensor() { return matrix(values, "uint8", 1, 16); }
  flash::Tensor scale_tensor() { return matrix(scales, "uint8", 128, 4); }
  flash::Tensor out_tensor() { return matrix(out, "float32", 1, 32); }
};

void test_defaults_and_fields_by_name() {
  Buffers b{0, 1, -3, 6};
  flash::Fp4Matrix matrix;
  CHECK(!matrix.amax && matrix.format == "nvfp4" && matrix.scale_rule == "static_6");
  matrix.values = b.value_tensor();
  matrix.scales = b.scale_tensor();
  matrix.amax = vector_of(b.amax);
  flash::quantize_fp4(b.row(), matrix, false, false, stream);
  CHECK(b.values[0] == 0x20 && b.values[1] == 0x7d && b.scales[0] == 0x7e && b.amax[0] == 6);
  flash::dequantize_fp4(matrix, b.out_tensor(), stream);
  for (int i = 0; i < 32; ++i) CHECK(near(b.out[i], __half2float(b.x[i])));

  matrix.format = "fp4";
  CHECK(is_refused([&] { flash::quantize_fp4(b.row(), matrix, false, false, stream); }));
}

void test_fields_by_position_and_the_transpose() {
  Buffers b{6, -2};
  const flash::Fp4Matrix matrix{b.value_tensor(), b.scale_tensor(), {}, "mxfp4", "static_4"};
  flash::quantize_fp4(b.column(), matrix, false, true, stream);
  CHECK(b.values[0] == 0xa5 && b.scales[0] == 128);
}

void test_the_transform(std::string_view rule) {
  Buffers b{1, 1, 1, -1, 1, -1, -1, -1, -1, -1, -1, 1, -1, 1, -1, -1};
  const flash::Fp4Matrix matrix{b.value_tensor(), b.scale_tensor(), vector_of(b.amax), "nvfp4",
                                rule};
  flash::quantize_fp4(b.row(), matrix, true, false, stream);
  flash::dequantize_fp4(matrix, b.out_tensor(), stream);
  for (int i = 0; i < 32; ++i) CHECK(near(b.out[i], i % 16 ? 0 : 4));
}

}  // namespace

int main() {
  test_defaults_and_fields_by_name();
  test_fields_by_position_and_the_transpose();
  for (auto rule : {"static_6", "static_4", "mse", "mae", "abs_max"}) test_the_transform(rule);
  return failures != 0;
}
