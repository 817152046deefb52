// The module flash_kernels._attention. Python allocates the results and passes them in.
#include "csrc/attention/binding.h"

namespace flash {
namespace {

void forward(FfiTensor q, FfiTensor k, FfiTensor v, FfiTensor out, OptionalFfiTensor lse,
             OptionalFloat softmax_scale, bool causal, int64_t window_left, int64_t window_right,
             double softcap, OptionalFfiTensor alibi_slopes, OptionalFfiTensor cu_seqlens_q,
             OptionalFfiTensor cu_seqlens_k, int64_t max_seqlen_q, int64_t max_seqlen_k) {
  FfiCall call(q);
  call.run([&] {
    Attention attention = read_attention(call, q, k, v, out, lse, softmax_scale, causal,
                                         window_left, window_right, softcap, alibi_slopes);
    attention.packed = read_packed(call, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k);
    attention_forward(attention, call, call.stream());
  });
}

void forward_kvcache(FfiTensor q, FfiTensor k, FfiTensor v, FfiTensor out, OptionalFfiTensor lse,
                     OptionalFloat softmax_scale, bool causal, int64_t window_left,
                     int64_t window_right, double softcap, OptionalFfiTensor alibi_slopes,
                     OptionalFfiTensor seqlens, OptionalFfiTensor batch_idx,
                     OptionalFfiTensor leftpad, int64_t num_splits, OptionalFfiTensor new_k,
                     OptionalFfiTensor new_v) {
  FfiCall call(q);
  call.run([&] {
    const Attention attention = read_attention(call, q, k, v, out, lse, softmax_scale, causal,
                                               window_left, window_right, softcap, alibi_slopes);
    const KvCache cache{call.tensor(seqlens), call.tensor(batch_idx), call.tensor(leftpad),
                        call.tensor(new_k),   call.tensor(new_v),     num_splits};
    attention_forward(attention, cache, call, call.stream());
  });
}

void backward(FfiTensor q, FfiTensor k, FfiTensor v, FfiTensor out, OptionalFfiTensor lse,
              OptionalFloat softmax_scale, bool causal, int64_t window_left, int64_t window_right,
              double softcap, OptionalFfiTensor alibi_slopes, OptionalFfiTensor cu_seqlens_q,
              OptionalFfiTensor cu_seqlens_k, int64_t max_seqlen_q, int64_t max_seqlen_k,
              bool deterministic, FfiTensor dout, OptionalFfiTensor dlse, FfiTensor dq,
              FfiTensor dk, FfiTensor dv) {
  FfiCall call(q);
  call.run([&] {
    Attention attention = read_attention(call, q, k, v, out, lse, softmax_scale, causal,
                                         window_left, window_right, softcap, alibi_slopes);
    attention.packed = read_packed(call, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k);
    const Gradients gradients{call.tensor(dout), call.tensor(dlse), call.tensor(dq),
                              call.tensor(dk),   call.tensor(dv),   deterministic};
    attention_backward(attention, gradients, call, call.stream());
  });
}

}  // namespace
}  // namespace flash

TVM_FFI_DLL_EXPORT_TYPED_FUNC(forward, flash::forward);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(forward_kvcache, flash::forward_kvcache);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(backward, flash::backward);
