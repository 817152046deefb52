// A validated attention problem, as every kernel receives it.
#pragma once

#include "csrc/common/arithmetic.h"

namespace flash {

// Bounds on lengths and windows that keep every sum of positions within 32 bits.
inline constexpr int kMaxLength = 1 << 29;
inline constexpr int kUnlimited = 1 << 30;

inline constexpr int kMaxSplits = 128;

// A tensor indexed by (batch, row, head). Strides count elements. The batch stride is 0 where
// sequences are packed end to end.
struct View {
  void* data;
  int64_t batch_stride;
  int64_t row_stride;
  int64_t head_stride;

  template <typename T>
  FLASH_HOST_DEVICE T* at(int batch, int row, int head) const {
    return static_cast<T*>(data) + batch * batch_stride + row * row_stride + head * head_stride;
  }
};

// How a dot product x becomes a logit in base 2: scale * x, or cap * tanh(cap_scale * x).
struct Logits {
  float scale;
  float cap;  // 0 without a soft cap.
  float cap_scale;
  View alibi_slopes;  // float. Optional.
  bool plain;         // Only a positive scale, which the kernels fold into the exponential.
};

struct Params {
  View q, k, v, out;
  View lse;  // float. Optional in the forward pass.

  int batch;
  int heads;
  int kv_heads;
  int group;  // heads / kv_heads
  int head_dim;
  int q_rows, k_rows;           // The extent of the row dimension of q and of k.
  int max_queries, max_keys;    // The longest sequence.
  const int32_t* cu_seqlens_q;  // Both null, unless sequences are packed end to end.
  const int32_t* cu_seqlens_k;

  float softmax_scale;
  Logits logits;
  int window_left, window_right;  // kUnlimited for no bound. Causal means window_right == 0.

  // For a KV cache. Each pointer is optional.
  const int32_t* cache_seqlens;
  const int32_t* cache_batch_idx;
  const int32_t* cache_leftpad;
  int cache_batch;
  View new_k, new_v;
  int new_rows;
  int splits;  // 0 leaves the choice to the kernel.
};

struct BackwardParams : Params {
  View dout, dq, dk, dv;
  View dlse;  // float. Optional.
  bool deterministic;
};

}  // namespace flash
