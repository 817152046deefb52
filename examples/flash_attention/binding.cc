// FlashAttention's forward pass for Python, without torch.
#include <cmath>

#include "flash_attention/fwd.dispatch.h"
#include "tensors/tensors.h"

namespace {

using tvm::ffi::TensorView;

// q and out are (batch, q_len, heads, head_dim), and k and v (batch, k_len, kv_heads, head_dim).
// lse, float32 (batch, heads, q_len), receives the log of each row's sum. All are contiguous.
void forward(TensorView q, TensorView k, TensorView v, TensorView out, TensorView lse,
             bool causal) {
  using tensors::kAny;
  const tensors::OnDevice device(q);
  const std::string dtype = tensors::dtype_among("q", q, {"float16", "bfloat16"});
  device.check("q", q, dtype, {kAny, kAny, kAny, kAny});
  const int64_t batch = q.size(0), q_len = q.size(1), heads = q.size(2), head_dim = q.size(3);
  device.check("k", k, dtype, {batch, kAny, kAny, head_dim});
  const int64_t k_len = k.size(1), kv_heads = k.size(2);
  device.check("v", v, dtype, {batch, k_len, kv_heads, head_dim});
  device.check("out", out, dtype, {batch, q_len, heads, head_dim});
  device.check("lse", lse, "float32", {batch, heads, q_len});
  tensors::check_groups(heads, kv_heads);

  Flash_fwd_params params{};
  params.q_ptr = q.data_ptr();
  params.k_ptr = k.data_ptr();
  params.v_ptr = v.data_ptr();
  params.o_ptr = out.data_ptr();
  params.softmax_lse_ptr = lse.data_ptr();
  params.is_bf16 = dtype == "bfloat16";

  params.b = batch;
  params.h = heads;
  params.h_k = kv_heads;
  params.h_h_k_ratio = heads / kv_heads;
  params.d = params.d_rounded = head_dim;
  params.seqlen_q = q_len;
  params.seqlen_k = k_len;

  params.q_head_stride = params.o_head_stride = head_dim;
  params.k_head_stride = params.v_head_stride = head_dim;
  params.q_row_stride = params.o_row_stride = heads * head_dim;
  params.k_row_stride = params.v_row_stride = kv_heads * head_dim;
  params.q_batch_stride = params.o_batch_stride = q_len * params.q_row_stride;
  params.k_batch_stride = params.v_batch_stride = k_len * params.k_row_stride;

  params.scale_softmax = 1 / std::sqrt(head_dim);
  params.scale_softmax_log2 = params.scale_softmax * M_LOG2E;
  params.p_dropout = params.rp_dropout = 1;  // The share that is kept, and its inverse.
  params.is_causal = causal;
  params.window_size_left = -1;
  params.window_size_right = causal ? 0 : -1;

  const auto kernel =
      flash_attention::fwd::get({causal, params.is_bf16 ? "bf16" : "fp16", head_dim});
  kernel(params, device.stream());
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(forward, forward);
