// The module flash_kernels._paged. Python allocates the results and passes them in.
#include "csrc/attention/binding.h"

#include "csrc/paged/paged.h"

namespace flash {
namespace {

void forward(FfiTensor q, FfiTensor k, FfiTensor v, FfiTensor out, OptionalFfiTensor lse,
             OptionalFloat softmax_scale, bool causal, int64_t window_left, int64_t window_right,
             double softcap, OptionalFfiTensor alibi_slopes, OptionalFfiTensor cu_seqlens_q,
             OptionalFfiTensor cu_seqlens_k, int64_t max_seqlen_q, int64_t max_seqlen_k,
             OptionalFfiTensor seqlens, int64_t num_splits, FfiTensor block_table,
             OptionalFfiTensor k_descale, OptionalFfiTensor v_descale, OptionalFfiTensor new_k,
             OptionalFfiTensor new_v) {
  FfiCall call(q);
  call.run([&] {
    Attention attention = read_attention(call, q, k, v, out, lse, softmax_scale, causal,
                                         window_left, window_right, softcap, alibi_slopes);
    attention.packed = read_packed(call, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k);
    const KvCache cache{call.tensor(seqlens), std::nullopt,       std::nullopt,
                        call.tensor(new_k),   call.tensor(new_v), num_splits};
    const Pages pages{call.tensor(block_table), call.tensor(k_descale), call.tensor(v_descale)};
    attention_forward(attention, cache, pages, call, call.stream());
  });
}

}  // namespace
}  // namespace flash

TVM_FFI_DLL_EXPORT_TYPED_FUNC(forward, flash::forward);
