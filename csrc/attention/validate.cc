#include "csrc/attention/validate.h"

#include <cmath>

#include "csrc/common/check.h"

namespace flash {
namespace {

constexpr int kMaxHeadDim = 256;

enum class Access { kRead, kWrite };

int checked_size(std::string_view name, int64_t size) {
  if (size < 0 || size > kMaxLength) reject(name, " is ", size, "; expected 0 to ", kMaxLength);
  return static_cast<int>(size);
}

int checked_window(std::string_view side, int64_t size) {
  if (size < -1) {
    reject("the ", side, " window size is ", size, "; expected 0 or more, or -1 for no bound");
  }
  return size == -1 || size >= kMaxLength ? kUnlimited : static_cast<int>(size);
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

 private:
  void common(std::string_view name, const Tensor& tensor, std::string_view dtype,
              Access access) const {
    check_dtype(name, tensor, {dtype});
    check_same_device(name, tensor, "q", q_);
    if (access == Access::kWrite) check_not_expanded(name, tensor);
  }

  const Tensor& q_;
  const bool packed_;
};

void read_sizes(const Attention& a, const TensorChecker& check, Params& p) {
  check_dtype("q", a.q, {"float16", "bfloat16"});
  check.rows_shape("q", a.q, {"batch"}, check.q_rows(Extent::kAny), {"heads"}, {"head_dim"});
  check.rows_shape("k", a.k, {"batch"}, check.k_rows(Extent::kAny), {"kv_heads"}, {"head_dim"});
  const int rows = a.packed ? 0 : 1;

  const int64_t head_dim = a.q.shape[rows + 2];
  if (head_dim < 8 || head_dim > kMaxHeadDim || head_dim % 8 != 0) {
    reject("head_dim is ", head_dim, "; expected a multiple of 8 from 8 to ", kMaxHeadDim);
  }
  p.head_dim = static_cast<int>(head_dim);
  p.heads = checked_size("the number of heads", a.q.shape[rows + 1]);
  p.kv_heads = checked_size("the number of KV heads", a.k.shape[rows + 1]);
  if (p.heads == 0 || p.kv_heads == 0 || p.heads % p.kv_heads != 0) {
    reject("q has ", p.heads, " heads; expected a positive multiple of the ", p.kv_heads,
           " heads of k");
  }
  p.group = p.heads / p.kv_heads;
  p.max_queries = p.q_rows = checked_size("the length of q", a.q.shape[rows]);
  p.max_keys = p.k_rows = checked_size("the length of k", a.k.shape[rows]);

  if (a.packed) {
    p.cu_seqlens_q = check.indices("cu_seqlens_q", a.packed->cu_seqlens_q, {"batch + 1"});
    const int64_t bounds = a.packed->cu_seqlens_q.shape[0];
    if (bounds == 0) reject("cu_seqlens_q is empty; expected batch + 1 elements");
    p.cu_seqlens_k = check.indices("cu_seqlens_k", a.packed->cu_seqlens_k, {"batch + 1", bounds});
    p.batch = checked_size("the batch size", bounds - 1);
    p.max_queries = lesser(p.q_rows, checked_size("max_seqlen_q", a.packed->max_seqlen_q));
    p.max_keys = lesser(p.k_rows, checked_size("max_seqlen_k", a.packed->max_seqlen_k));
  } else {
    p.batch = checked_size("the batch size", a.q.shape[0]);
  }
  p.cache_batch = p.batch;
  checked_size("the length of q times the heads of a group", int64_t{p.max_queries} * p.group);
  checked_size("the batch size times the number of heads", int64_t{p.batch} * p.heads);
}

void read_options(const Attention& a, const TensorChecker& check, Params& p) {
  p.window_left = checked_window("left", a.window_left);
  p.window_right = checked_window("right", a.window_right);
  if (a.causal) p.window_right = 0;

  const double scale = a.softmax_scale.value_or(1 / std::sqrt(p.head_dim));
  p.softmax_scale = static_cast<float>(scale);
  p.logits.scale = static_cast<float>(scale * kLog2E);
  if (!std::isfinite(p.logits.scale)) {
    reject("softmax_scale is ", scale, "; expected a finite float32");
  }
  p.logits.cap = static_cast<float>(a.softcap * kLog2E);
  if (!std::isfinite(p.logits.cap) || a.softcap < 0) {
    reject("softcap is ", a.softcap, "; expected a finite positive float32, or 0 for none");
  }
  if (p.logits.cap != 0) p.logits.cap_scale = static_cast<float>(scale / a.softcap);
  if (a.alibi_slopes) p.logits.alibi_slopes = check.slopes(*a.alibi_slopes, p);
  p.logits.plain = p.logits.scale > 0 && p.logits.cap == 0 && !a.alibi_slopes;
}

// Everything but k and v, whose batch size and access depend on the call.
Params read_common(const Attention& a, const TensorChecker& check, Access results) {
  Params p{};
  read_sizes(a, check, p);
  read_options(a, check, p);
  p.q = check.like_q("q", a.q, Access::kRead, p);
  p.out = check.like_q("out", a.out, results, p);
  if (a.lse) p.lse = check.like_lse("lse", *a.lse, results, p);
  return p;
}

Params read_without_cache(const Attention& a, const TensorChecker& check, Access results) {
  Params p = read_common(a, check, results);
  p.k = check.like_k("k", a.k, Access::kRead, p);
  p.v = check.like_k("v", a.v, Access::kRead, p);
  return p;
}

}  // namespace

Params validate(const Attention& attention) {
  return read_without_cache(attention, TensorChecker(attention), Access::kWrite);
}

Params validate(const Attention& attention, const KvCache& cache) {
  if (attention.packed) reject("a KV cache takes a padded batch, not packed sequences");
  check_shape("k_cache", attention.k, {{"batch"}, {"seqlen_k"}, {"kv_heads"}, {"head_dim"}});
  const TensorChecker check(attention);
  Params p = read_common(attention, check, Access::kWrite);

  p.cache_batch = checked_size("the batch size of k_cache", attention.k.shape[0]);
  if (!cache.batch_idx && p.cache_batch < p.batch) {
    reject("k_cache has batch size ", p.cache_batch, "; expected at least the ", p.batch,
           " of q, or cache_batch_idx");
  }
  const Access access = cache.new_k ? Access::kWrite : Access::kRead;
  p.k = check.like_k("k_cache", attention.k, access, p);
  p.v = check.like_k("v_cache", attention.v, access, p);

  const Extent batch{"batch", p.batch};
  p.cache_seqlens = check.indices("cache_seqlens", cache.seqlens, batch);
  p.cache_batch_idx = check.indices("cache_batch_idx", cache.batch_idx, batch);
  p.cache_leftpad = check.indices("cache_leftpad", cache.leftpad, batch);

  if (cache.new_k.has_value() != cache.new_v.has_value()) {
    reject("only ", cache.new_k ? "k" : "v", " is given; expected both k and v, or neither");
  }
  if (cache.new_k) {
    if (!cache.seqlens) reject("cache_seqlens is missing; it says where to append k and v");
    const Extent heads{"kv_heads", p.kv_heads};
    p.new_k = check.rows("k", *cache.new_k, Access::kRead, batch, {"seqlen_new"}, heads);
    const int64_t rows = cache.new_k->shape[1];
    p.new_v = check.rows("v", *cache.new_v, Access::kRead, batch, {"seqlen_new", rows}, heads);
    if (rows > p.k_rows) {
      reject("k has ", rows, " rows to append; expected at most the ", p.k_rows, " of k_cache");
    }
    p.new_rows = static_cast<int>(rows);
  }

  if (cache.num_splits < 0 || cache.num_splits > kMaxSplits) {
    reject("num_splits is ", cache.num_splits, "; expected 1 to ", kMaxSplits,
           ", or 0 for automatic");
  }
  p.splits = static_cast<int>(cache.num_splits);
  return p;
}

BackwardParams validate(const Attention& attention, const Gradients& gradients) {
  if (!attention.lse) reject("lse is missing; the backward pass needs that of the forward pass");
  const TensorChecker check(attention);
  const Params p = read_without_cache(attention, check, Access::kRead);
  return {p,
          check.like_q("dout", gradients.dout, Access::kRead, p),
          check.like_q("dq", gradients.dq, Access::kWrite, p),
          check.like_k("dk", gradients.dk, Access::kWrite, p),
          check.like_k("dv", gradients.dv, Access::kWrite, p),
          gradients.dlse ? check.like_lse("dlse", *gradients.dlse, Access::kRead, p) : View{},
          gradients.deterministic};
}

}  // namespace flash
