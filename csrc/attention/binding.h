// The arguments that the bindings of attention share.
#pragma once

#include "csrc/attention/attention.h"
#include "csrc/common/binding.h"

namespace flash {

using OptionalFloat = tvm::ffi::Optional<double>;

// The arguments that start every function of a module.
inline Attention read_attention(FfiCall& call, FfiTensor q, FfiTensor k, FfiTensor v, FfiTensor out,
                                OptionalFfiTensor lse, OptionalFloat softmax_scale, bool causal,
                                int64_t window_left, int64_t window_right, double softcap,
                                OptionalFfiTensor alibi_slopes) {
  return {call.tensor(q),
          call.tensor(k),
          call.tensor(v),
          call.tensor(out),
          call.tensor(lse),
          std::nullopt,
          softmax_scale.has_value() ? std::optional(softmax_scale.value()) : std::nullopt,
          causal,
          window_left,
          window_right,
          softcap,
          call.tensor(alibi_slopes)};
}

inline std::optional<PackedSequences> read_packed(FfiCall& call, OptionalFfiTensor cu_seqlens_q,
                                                  OptionalFfiTensor cu_seqlens_k,
                                                  int64_t max_seqlen_q, int64_t max_seqlen_k) {
  if (cu_seqlens_q.has_value() != cu_seqlens_k.has_value()) {
    reject("only one of cu_seqlens_q and cu_seqlens_k is given; expected both");
  }
  if (!cu_seqlens_q.has_value()) return std::nullopt;
  return PackedSequences{*call.tensor(cu_seqlens_q), *call.tensor(cu_seqlens_k), max_seqlen_q,
                         max_seqlen_k};
}

}  // namespace flash
