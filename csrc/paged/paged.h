// Attention over a paged KV cache, and over 8-bit keys and values. See docs/paged.md.
//
// Streams, host tensors and errors are treated as in csrc/attention/attention.h.
#pragma once

#include "csrc/attention/attention.h"

namespace flash {

// Says how to read Attention::k and v as pages: (pages, page_size, kv_heads, head_dim), with the
// dtype of q, float8_e4m3fn or float8_e5m2.
struct Pages {
  Tensor block_table;  // int32 (batch, pages of the longest sequence).
  // The same as those of Attention. Give them in only one of the two places.
  std::optional<Tensor> k_descale, v_descale;
};

// The lengths of the keys are `cache.seqlens`. For packed queries they are `seqused_k`, or else the
// steps of `cu_seqlens_k`, and the rest of `cache` but `num_splits` must be absent.
// `cache.batch_idx` chooses rows of the table.
void attention_forward(const Attention& attention, const KvCache& cache, const Pages& pages,
                       Workspace& workspace, cudaStream_t stream);

// In both functions, `q` may be float8_e4m3fn if `k` and `v` are. `out`, and any rows to append,
// are then bfloat16.
//
// For a `k` and `v` of float8_e4m3fn or float8_e5m2 that are not in pages. They are a cache, unless
// the sequences are packed.
void attention_forward_8_bit(const Attention& attention, const KvCache& cache, Workspace& workspace,
                             cudaStream_t stream);

}  // namespace flash
