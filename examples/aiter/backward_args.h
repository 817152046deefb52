#pragma once

namespace aiter {

// A back end returns 0, an error code of HIP, or this to leave the call to the next one.
inline constexpr int kDeclined = -1;

// The backward pass of self-attention. The arrays are contiguous, and in the memory of the
// platform that the back ends were built for.
struct BackwardArgs {
  int heads;  // Of all sequences together.
  int length;
  int head_dim;
  bool causal;
  float scale;

  const float *q, *k, *v, *out, *d_out;  // (heads, length, head_dim)
  const float* lse;                      // (heads, length): the log of each row's sum.
  float *d_q, *d_k, *d_v;                // As q.

  void* stream;  // A hipStream_t. The host ignores it.
};

}  // namespace aiter
