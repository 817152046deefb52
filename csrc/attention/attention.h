// Fused attention: out = softmax(q k^T * scale) v. See docs/attention.md.
//
// Tensors on a CUDA device are processed on `stream`, with no synchronisation. Tensors on the host
// are processed before the call returns, slowly, and neither `workspace` nor `stream` is used.
//
// A bad argument throws std::invalid_argument before anything is launched. A kernel that was not
// built, or a CUDA error, throws std::runtime_error.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <optional>

#include "csrc/common/tensor.h"
#include "csrc/common/workspace.h"

namespace flash {

// Sequences packed end to end. Every tensor of the call then loses its batch dimension.
struct PackedSequences {
  Tensor cu_seqlens_q;  // int32 (batch + 1): where each sequence starts, and the last one ends.
  Tensor cu_seqlens_k;
  int64_t max_seqlen_q = 0;  // At least the longest length.
  int64_t max_seqlen_k = 0;
};

struct Attention {
  Tensor q;                   // float16 or bfloat16 (batch, seqlen_q, heads, head_dim).
  Tensor k, v;                // (batch, seqlen_k, kv_heads, head_dim).
  Tensor out;                 // Like q.
  std::optional<Tensor> lse;  // float32 (batch, heads, seqlen_q). The backward pass needs it.
  std::optional<PackedSequences> packed;

  std::optional<double> softmax_scale;  // 1 / sqrt(head_dim) if absent.
  bool causal = false;
  int64_t window_left = -1;  // -1 for no bound.
  int64_t window_right = -1;
  double softcap = 0;                  // 0 for none.
  std::optional<Tensor> alibi_slopes;  // float32 (heads) or (batch, heads).
};

// Says how to read Attention::k and v as a cache. The three index tensors are int32 (batch).
struct KvCache {
  std::optional<Tensor> seqlens;       // Rows in use, before the new ones. All if absent.
  std::optional<Tensor> batch_idx;     // The cache entry of each sequence.
  std::optional<Tensor> leftpad;       // Leading rows to skip.
  std::optional<Tensor> new_k, new_v;  // (batch, seqlen_new, kv_heads, head_dim), to append first.
  int64_t num_splits = 0;              // Blocks that share a sequence's keys. 0 is automatic.
};

struct Gradients {
  Tensor dout;
  std::optional<Tensor> dlse;
  Tensor dq, dk, dv;  // Overwritten.
  bool deterministic = false;
};

// Writes `out`, and `lse` if it is given.
void attention_forward(const Attention& attention, Workspace& workspace, cudaStream_t stream);

// The same over a KV cache. Appending writes to `k` and `v`.
void attention_forward(const Attention& attention, const KvCache& cache, Workspace& workspace,
                       cudaStream_t stream);

// `attention` is that of an earlier forward call, with the `out` and `lse` that it wrote.
void attention_backward(const Attention& attention, const Gradients& gradients,
                        Workspace& workspace, cudaStream_t stream);

}  // namespace flash
