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

// Checks each tensor of one call against its q, and returns it as the kernels take it.
class TensorChecker {
 public:
  explicit TensorChecker(const Attention& attention)
      : q_(attention.q), packed_(attention.packed.has_value()) {}

  // `batch` is ignored for packed sequences, here and below.
  void rows_shape(std::string_view name, const Tensor& tensor, Extent batch, Extent rows,
                  Extent heads, Extent head_dim) const {
    packed_ ? check_shape(name, tensor, {rows, heads, head_dim})
            : check_shape(name, tensor, {batch, rows, heads, head_dim});
  }

  View rows(std::string_view name, const Tensor& tensor, Access access, Extent batch, Extent rows,
            Extent heads) const {
    rows_shape(name, tensor, batch, rows, heads, {"head_dim", q_.shape[q_.rank - 1]});
    common(name, tensor, q_.dtype, access);
    check_dense_rows(name, tensor);
    check_aligned_rows(name, tensor);
    const auto& strides = tensor.strides;
    return packed_ ? View{tensor.data, 0, strides[0], strides[1]}
                   : View{tensor.data, strides[0], strides[1], strides[2]};
  }

  View like_q(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    return rows(name, tensor, access, {"batch", p.batch}, q_rows(p.q_rows), {"heads", p.heads});
  }

  View like_k(std::string_view name, const Tensor& tensor, Access access, const Params& p) const {
    return rows(name, tensor, access, {"batch", p.cache_batch}, k_rows(p.k_rows),
                {"kv_heads", p.kv_heads});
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

  View slopes(const Tensor& tensor, const Params& p) const {
    const Extent heads{"heads", p.heads};
    tensor.rank == 1 ? check_shape("alibi_slopes", tensor, {heads})
                     : check_shape("alibi_slopes", tensor, {{"batch", p.batch}, heads});
    common("alibi_slopes", tensor, "float32", Access::kRead);
    return {tensor.data, tensor.rank == 1 ? 0 : tensor.strides[0], 0,
            tensor.strides[tensor.rank - 1]};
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
    check_same_device(name, tensor, "q", q_);
    if (access == Access::kWrite) check_not_expanded(name, tensor);
  }

 private:
  const Tensor& q_;
  const bool packed_;
};

}  // namespace flash
