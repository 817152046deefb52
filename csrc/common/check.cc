#include "csrc/common/check.h"

#include <algorithm>
#include <string>

#include "kernelgen/overlap.h"

namespace flash {
namespace {

std::string tuple(const std::array<int64_t, Tensor::kMaxRank>& values, int count) {
  std::string text = "(";
  for (int i = 0; i < count; ++i) text += (i ? ", " : "") + std::to_string(values[i]);
  return text + ")";
}

std::string device_name(const Tensor& tensor) {
  return tensor.device == kHost ? "cpu" : "cuda:" + std::to_string(tensor.device);
}

bool is_empty(const Tensor& tensor) {
  return std::count(tensor.shape.begin(), tensor.shape.begin() + tensor.rank, 0) > 0;
}

int element_bytes(const Tensor& tensor) {
  if (tensor.dtype == "float16" || tensor.dtype == "bfloat16") return 2;
  return tensor.dtype == "float32" || tensor.dtype == "int32" ? 4 : 1;
}

kernelgen::internal::Region region(const Tensor& tensor) {
  return {tensor.data, element_bytes(tensor), tensor.rank, tensor.shape.data(),
          tensor.strides.data()};
}

void check_start(std::string_view name, const Tensor& tensor, int alignment) {
  if (const auto excess = reinterpret_cast<uintptr_t>(tensor.data) % alignment) {
    reject(name, " starts ", excess, " bytes past a multiple of ", alignment, "; it must be ",
           alignment, "-byte aligned");
  }
}

}  // namespace

void check_shape(std::string_view name, const Tensor& tensor, std::initializer_list<Extent> shape) {
  const auto fits = [](Extent extent, int64_t size) {
    return size >= 0 && (extent.size == Extent::kAny || extent.size == size);
  };
  if (tensor.rank == static_cast<int>(shape.size()) &&
      std::equal(shape.begin(), shape.end(), tensor.shape.begin(), fits)) {
    return;
  }
  std::string expected;
  for (const Extent& extent : shape) {
    expected.append(expected.empty() ? "" : ", ").append(extent.name);
    if (extent.size != Extent::kAny) expected += "=" + std::to_string(extent.size);
  }
  if (tensor.rank > Tensor::kMaxRank) {
    reject(name, " has ", tensor.rank, " dimensions; expected shape (", expected, ")");
  }
  reject(name, " has shape ", tuple(tensor.shape, tensor.rank), "; expected (", expected, ")");
}

void check_dtype(std::string_view name, const Tensor& tensor,
                 std::initializer_list<std::string_view> choices) {
  if (std::count(choices.begin(), choices.end(), tensor.dtype) > 0) return;
  std::string expected;
  for (std::string_view choice : choices) {
    expected.append(expected.empty() ? "" : " or ").append(choice);
  }
  reject(name, " has dtype ", tensor.dtype, "; expected ", expected);
}

void check_same_device(std::string_view name, const Tensor& tensor, std::string_view other_name,
                       const Tensor& other) {
  if (tensor.device == other.device) return;
  reject(name, " is on device ", device_name(tensor), "; expected ", device_name(other), ", like ",
         other_name);
}

void check_dense_rows(std::string_view name, const Tensor& tensor) {
  const int last = tensor.rank - 1;
  if (tensor.strides[last] == 1 || tensor.shape[last] == 1 || is_empty(tensor)) return;
  reject(name, " has strides ", tuple(tensor.strides, tensor.rank), "; the last must be 1");
}

void check_aligned_rows(std::string_view name, const Tensor& tensor) {
  if (is_empty(tensor)) return;
  check_start(name, tensor, 16);
  const int multiple = 16 / element_bytes(tensor);
  for (int i = 0; i < tensor.rank - 1; ++i) {
    if (tensor.shape[i] > 1 && tensor.strides[i] % multiple != 0) {
      reject(name, " has strides ", tuple(tensor.strides, tensor.rank),
             "; all but the last must be multiples of ", multiple,
             ", so that rows are 16-byte aligned");
    }
  }
}

void check_contiguous(std::string_view name, const Tensor& tensor, int alignment) {
  if (is_empty(tensor)) return;
  check_start(name, tensor, alignment);
  int64_t stride = 1;
  for (int i = tensor.rank - 1; i >= 0; stride *= tensor.shape[i--]) {
    if (tensor.shape[i] > 1 && tensor.strides[i] != stride) {
      reject(name, " has strides ", tuple(tensor.strides, tensor.rank), "; it must be contiguous");
    }
  }
}

void check_writable(std::string_view name, const Tensor& tensor) {
  if (is_empty(tensor) || !kernelgen::internal::overlaps_itself(region(tensor))) return;
  reject(name, " has strides ", tuple(tensor.strides, tensor.rank),
         "; it is written to, so it must not be an expanded view, or overlap itself");
}

void check_apart(std::initializer_list<Named> written, std::initializer_list<Named> read) {
  const auto check = [](const Named& a, const Named& b) {
    if (a.tensor && b.tensor &&
        kernelgen::internal::overlap(region(*a.tensor), region(*b.tensor))) {
      reject(a.name, " is written to, but shares memory with ", b.name, "; pass a copy of one");
    }
  };
  for (const Named* each = written.begin(); each != written.end(); ++each) {
    for (const Named* other = written.begin(); other != each; ++other) check(*each, *other);
    for (const Named& other : read) check(*each, other);
  }
}

}  // namespace flash
