#pragma once

#include "csrc/attention/attention.h"
#include "csrc/attention/core/params.h"
#include "csrc/common/check.h"

namespace flash {

enum class Access { kRead, kWrite };

inline int checked_size(std::string_view name, int64_t size) {
  if (size < 0 || size > kMaxLength) reject(name, " is ", size, "; expected 0 to ", kMaxLength);
  return static_cast<int>(size);
}

// Checks each tensor of one call against the first, and returns it as the kernels take it.
class TensorChecker {
 public:
  // `dtype` is that of the tensors of rows.
  TensorChecker(const Tensor& first, std::string_view first_name, std::string_view dtype,
                bool packed)
      : first_(first), first_name_(first_name), dtype_(dtype), packed_(packed) {}

  explicit TensorChecker(const Attention& attention)
      : TensorChecker(attention.q, "q", attention.q.dtype, attention.packed.has_value()) {}

  std::string_view dtype() const { return dtype_; }

  TensorChecker with_dtype(std::string_view dtype) const {
    return {first_, first_name_, dtype, packed_};
  }

  // `batch` is ignored for packed sequences, here and below.
  void rows_shape(std::string_view name, const Tensor& tensor, Extent batch, Extent rows,
                  Extent heads, Extent head_dim) const {
    packed_ ? check_shape(name, tensor, {rows, heads, head_dim})
            : check_shape(name, tensor, {batch, rows, heads, head_dim});
  }

  View rows(std::string_view name, const Tensor& tensor, Access access, Extent batch, Extent rows,
            Extent heads, Extent columns) const {
    rows_shape(name, tensor, batch, rows, heads, columns);
    common(name, tensor, dtype_, access);
    check_dense_rows(name, tensor);
    check_aligned_rows(name, tensor);
    // The stride of an axis of one element is arbitrary, and views are compared.
    const auto stride = [&](int axis) { return tensor.shape[axis] > 1 ? tensor.strides[axis] : 0; };
    return packed_ ? View{tensor.data, 0, stride(0), stride(1)}
                   : View{tensor.data, stride(0), stride(1), stride(2)};
  }

  View like_q(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    return by_query(name, tensor, access, p, {"head_dim", p.head_dim});
  }

  View like_out(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    return by_query(name, tensor, access, p, {"value_dim", p.value_dim});
  }

  View like_k(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    return by_key(name, tensor, access, p, {"head_dim", p.head_dim});
  }

  View like_v(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    return by_key(name, tensor, access, p, {"value_dim", p.value_dim});
  }

  View like_lse(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    const Extent heads{"heads", p.heads};
    packed_ ? check_shape(name, tensor, {heads, q_rows(p.q_rows)})
            : check_shape(name, tensor, {{"batch", p.batch}, heads, q_rows(p.q_rows)});
    common(name, tensor, "float32", access);
    const auto& strides = tensor.strides;
    return packed_ ? View{tensor.data, 0, strides[1], strides[0]}
                   : View{tensor.data, strides[0], strides[2], strides[1]};
  }

  // A float for each of `heads`, and maybe for each sequence.
  View by_head(std::string_view name, const std::optional<Tensor>& tensor, const Params& p,
               Extent heads, Access access = Access::kRead) const {
    if (!tensor) return {};
    const bool shared = tensor->rank == 1 && access == Access::kRead;
    shared ? check_shape(name, *tensor, {heads})
           : check_shape(name, *tensor, {{"batch", p.batch}, heads});
    common(name, *tensor, "float32", access);
    return {tensor->data, shared ? 0 : tensor->strides[0], 0, tensor->strides[tensor->rank - 1]};
  }

  // The same by KV head, or one float for all.
  View descale(std::string_view name, const std::optional<Tensor>& tensor, const Params& p) const {
    if (!tensor || tensor->rank > 1 || (tensor->rank == 1 && tensor->shape[0] != 1)) {
      return by_head(name, tensor, p, {"kv_heads", p.kv_heads});
    }
    common(name, *tensor, "float32", Access::kRead);
    return {tensor->data};
  }

  const int32_t* indices(std::string_view name, const std::optional<Tensor>& tensor,
                         Extent length) const {
    if (!tensor) return nullptr;
    check_shape(name, *tensor, {length});
    common(name, *tensor, "int32", Access::kRead);
    check_dense_rows(name, *tensor);
    return static_cast<const int32_t*>(tensor->data);
  }

  Extent q_rows(int64_t size) const { return {packed_ ? "total_q" : "seqlen_q", size}; }
  Extent k_rows(int64_t size) const { return {packed_ ? "total_k" : "seqlen_k", size}; }

  void common(std::string_view name, const Tensor& tensor, std::string_view dtype,
              Access access) const {
    check_dtype(name, tensor, {dtype});
    check_same_device(name, tensor, first_name_, first_);
    if (access == Access::kWrite) check_writable(name, tensor);
  }

 private:
  View by_query(std::string_view name, const Tensor& tensor, Access access, const Params& p,
                Extent columns) const {
    return rows(name, tensor, access, {"batch", p.batch}, q_rows(p.q_rows), {"heads", p.heads},
                columns);
  }

  View by_key(std::string_view name, const Tensor& tensor, Access access, const Params& p,
              Extent columns) const {
    return rows(name, tensor, access, {"batch", p.cache_batch}, k_rows(p.k_rows),
                {"kv_heads", p.kv_heads}, columns);
  }

  const Tensor& first_;
  const std::string_view first_name_;
  const std::string_view dtype_;
  const bool packed_;
};

}  // namespace flash
