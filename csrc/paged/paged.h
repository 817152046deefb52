// Attention over a paged KV cache. See docs/paged.md.
//
// Streams, host tensors and errors are treated as in csrc/attention/attention.h.
#pragma once

#include "csrc/attention/attention.h"

namespace flash {

// Says how to read Attention::k and v as pages: (pages, page_size, kv_heads, head_dim), with the
// dtype of q, float8_e4m3fn or float8_e5m2.
struct Pages {
  Tensor block_table;  // int32 (batch, pages of the longest sequence).
  // float32 (1) or (kv_heads), to multiply an 8-bit cache by. 1 if absent.
  std::optional<Tensor> k_descale, v_descale;
};

// The lengths of the keys are `cache.seqlens`, or for packed queries the steps of `cu_seqlens_k`.
// Packed queries cannot append. `cache.batch_idx` and `cache.leftpad` must be absent.
void attention_forward(const Attention& attention, const KvCache& cache, const Pages& pages,
                       Workspace& workspace, cudaStream_t stream);

}  // namespace flash
