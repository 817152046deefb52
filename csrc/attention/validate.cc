#include "csrc/attention/validate.h"

#include <cmath>

#include "csrc/common/check.h"

namespace flash {
namespace {

constexpr int kMaxHeadDim = 256;

int checked_window(std::string_view side, int64_t size) {
  if (size < -1) {
    reject("the ", side, " window size is ", size, "; expected 0 or more, or -1 for no bound");
  }
  return size == -1 || size >= kMaxLength ? kUnlimited : static_cast<int>(size);
}

void read_sizes(const Attention& a, const TensorChecker& check, KvSizes kv, Params& p) {
  check_dtype("q", a.q, {"float16", "bfloat16"});
  check.rows_shape("q", a.q, {"batch"}, check.q_rows(Extent::kAny), {"heads"}, {"head_dim"});
  const int rows = a.packed ? 0 : 1;

  const int64_t head_dim = a.q.shape[rows + 2];
  if (head_dim < 8 || head_dim > kMaxHeadDim || head_dim % 8 != 0) {
    reject("head_dim is ", head_dim, "; expected a multiple of 8 from 8 to ", kMaxHeadDim);
  }
  p.head_dim = static_cast<int>(head_dim);
  p.heads = checked_size("the number of heads", a.q.shape[rows + 1]);
  p.kv_heads = checked_size("the number of KV heads", kv.heads);
  if (p.heads == 0 || p.kv_heads == 0 || p.heads % p.kv_heads != 0) {
    reject("q has ", p.heads, " heads; expected a positive multiple of the ", p.kv_heads,
           " heads of k");
  }
  p.group = p.heads / p.kv_heads;
  p.max_queries = p.q_rows = checked_size("the length of q", a.q.shape[rows]);
  p.max_keys = p.k_rows = checked_size("the length of k", kv.rows);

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

KvSizes kv_sizes(const Attention& a, const TensorChecker& check) {
  check.rows_shape("q", a.q, {"batch"}, check.q_rows(Extent::kAny), {"heads"}, {"head_dim"});
  check.rows_shape("k", a.k, {"batch"}, check.k_rows(Extent::kAny), {"kv_heads"}, {"head_dim"});
  return {a.k.shape[a.k.rank - 3], a.k.shape[a.k.rank - 2]};
}

Params read_without_cache(const Attention& a, const TensorChecker& check, Access results) {
  Params p = read_all_but_kv(a, check, kv_sizes(a, check), results);
  p.k = check.like_k("k", a.k, Access::kRead, p);
  p.v = check.like_k("v", a.v, Access::kRead, p);
  return p;
}

}  // namespace

Params read_all_but_kv(const Attention& a, const TensorChecker& check, KvSizes kv, Access results) {
  Params p{};
  read_sizes(a, check, kv, p);
  read_options(a, check, p);
  p.q = check.like_q("q", a.q, Access::kRead, p);
  p.out = check.like_q("out", a.out, results, p);
  if (a.lse) p.lse = check.like_lse("lse", *a.lse, results, p);
  return p;
}

void read_append_and_splits(const KvCache& cache, const TensorChecker& check, Params& p) {
  const Extent batch{"batch", p.batch};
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
}

Params validate(const Attention& attention) {
  return read_without_cache(attention, TensorChecker(attention), Access::kWrite);
}

Params validate(const Attention& attention, const KvCache& cache) {
  if (attention.packed) reject("a KV cache takes a padded batch, not packed sequences");
  check_shape("k_cache", attention.k, {{"batch"}, {"seqlen_k"}, {"kv_heads"}, {"head_dim"}});
  const TensorChecker check(attention);
  Params p = read_all_but_kv(attention, check, kv_sizes(attention, check), Access::kWrite);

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

  read_append_and_splits(cache, check, p);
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
