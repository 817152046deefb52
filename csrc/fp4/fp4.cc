// Checks each call and chooses its point.
#include "csrc/fp4/fp4.h"

#include <cfenv>

#include "csrc/common/check.h"
#include "csrc/common/device.h"
#include "csrc/fp4/dequantize.dispatch.h"
#include "csrc/fp4/host_dequantize.dispatch.h"
#include "csrc/fp4/host_quantize.dispatch.h"
#include "csrc/fp4/launch.h"
#include "csrc/fp4/quantize.dispatch.h"

namespace flash {
namespace {

using fp4::Format;
using fp4::ScaleRule;

constexpr int64_t kMaxExtent = 1 << 30;

// The caller's thread may flush subnormal numbers to zero, and the host path needs them.
class DefaultFloatModes {
 public:
  DefaultFloatModes() {
    std::fegetenv(&previous_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatModes() { std::fesetenv(&previous_); }

 private:
  std::fenv_t previous_;
};

Format read_format(std::string_view name) {
  if (name == "nvfp4") return Format::kNvfp4;
  if (name == "mxfp4") return Format::kMxfp4;
  reject("format is \"", name, "\"; expected nvfp4 or mxfp4");
}

ScaleRule read_rule(std::string_view name, Format format) {
  if (name == "static_6") return ScaleRule::kStatic6;
  if (name == "static_4") return ScaleRule::kStatic4;
  if (format == Format::kMxfp4) {
    reject("scale_rule is \"", name, "\"; expected static_6 or static_4 for mxfp4");
  }
  if (name == "mse") return ScaleRule::kMse;
  if (name == "mae") return ScaleRule::kMae;
  if (name == "abs_max") return ScaleRule::kAbsMax;
  reject("scale_rule is \"", name, "\"; expected static_6, static_4, mse, mae or abs_max");
}

// `matrix` is the one that is not quantised.
fp4::Params validate(std::string_view name, const Tensor& matrix, bool transpose,
                     const Fp4Matrix& quantized) {
  const Format format = read_format(quantized.format);
  const ScaleRule rule = read_rule(quantized.scale_rule, format);
  check_shape(name, matrix, {{"rows"}, {"columns"}});
  const int64_t rows = matrix.shape[transpose], columns = matrix.shape[!transpose];
  if (greater(rows, columns) > kMaxExtent) {
    reject(name, " has a dimension of ", greater(rows, columns), "; expected at most ", kMaxExtent);
  }
  const int block = fp4::block_size(format);
  if (columns % block != 0) {
    reject(name, " has ", columns, transpose ? " rows to transpose" : " columns",
           "; expected a multiple of ", block, " for ", quantized.format);
  }
  check_dense_rows(name, matrix);
  if (!transpose) check_aligned_rows(name, matrix);

  const auto part = [&](std::string_view part_name, const Tensor& tensor, std::string_view dtype,
                        std::initializer_list<Extent> shape, int alignment) {
    check_shape(part_name, tensor, shape);
    check_dtype(part_name, tensor, {dtype});
    check_same_device(part_name, tensor, name, matrix);
    check_contiguous(part_name, tensor, alignment);
    return static_cast<uint8_t*>(tensor.data);
  };
  fp4::Params p{matrix.data, matrix.strides[0]};
  p.rows = static_cast<int>(rows);
  p.columns = static_cast<int>(columns);
  p.scale_columns = round_up(p.columns / block, fp4::kScaleColumns);
  p.rule = rule;
  p.values =
      part("values", quantized.values, "uint8", {{"rows", rows}, {"columns / 2", columns / 2}}, 8);
  p.scales = part(
      "scales", quantized.scales, "uint8",
      {{"padded rows", round_up(rows, fp4::kScaleRows)}, {"padded blocks", p.scale_columns}}, 1);
  if (quantized.amax.has_value() != (format == Format::kNvfp4)) {
    reject("amax is ", quantized.amax ? "given" : "missing", "; nvfp4 has one, and mxfp4 none");
  }
  if (quantized.amax) {
    p.amax = reinterpret_cast<float*>(part("amax", *quantized.amax, "float32", {{"one", 1}}, 4));
  }
  return p;
}

}  // namespace

void quantize_fp4(const Tensor& x, const Fp4Matrix& result, bool rht, bool transpose,
                  cudaStream_t stream) {
  check_dtype("x", x, {"float16", "bfloat16"});
  const fp4::Params p = validate("x", x, transpose, result);
  const std::string_view dtype = dtype_axis(x);
  if (x.device == kHost) {
    const DefaultFloatModes modes;
    return fp4::host_quantizer::get({dtype, result.format})(p, rht, transpose);
  }

  const DeviceScope device(x.device);
  const auto kernel = fp4::quantizer::get({dtype, result.format, rht, transpose});
  check_cuda(fp4::launch_quantize(kernel, p, stream), "launching FP4 quantisation");
}

void dequantize_fp4(const Fp4Matrix& matrix, const Tensor& out, cudaStream_t stream) {
  check_dtype("out", out, {"float16", "bfloat16", "float32"});
  const fp4::Params p = validate("out", out, false, matrix);
  check_writable("out", out);
  const std::string_view dtype = dtype_axis(out);
  if (out.device == kHost) {
    const DefaultFloatModes modes;
    return fp4::host_dequantizer::get({dtype, matrix.format})(p);
  }

  const DeviceScope device(out.device);
  const auto kernel = fp4::dequantizer::get({dtype, matrix.format});
  check_cuda(fp4::launch_dequantize(kernel, p, stream), "launching FP4 dequantisation");
}

}  // namespace flash
