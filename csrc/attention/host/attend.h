// Attention on the CPU, one query at a time, in float. It is here to be simple, not fast.
// T is __half or __nv_bfloat16, and head_dim is at most kHeadDim.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "csrc/attention/core/mask.h"
#include "csrc/attention/core/sequence.h"

namespace flash {

// One KV head of one sequence, and the query heads that share it.
template <typename T, int kHeadDim>
class HostGroup {
 public:
  using Row = std::array<float, kHeadDim>;

  HostGroup(const Params& p, int batch, int kv_head, Span keys)
      : p_(p),
        kv_head_(kv_head),
        queries_(query_span(p, batch)),
        keys_(keys),
        mask_{queries_.length, keys_.length, p.window_left, p.window_right} {}

  // Comes first, for each of the keys in turn.
  void add_key(const Row& key, const Row& value) {
    k_.push_back(key);
    v_.push_back(value);
  }

  template <typename Element>
  Row load(const Element* from, float factor = 1) const {
    Row row{};
    for (int i = 0; i < p_.head_dim; ++i) row[i] = factor * static_cast<float>(from[i]);
    return row;
  }

  void forward() const {
    for_each_query([&](int query, int head, Range seen) {
      const Row q = load(queries_.at<T>(p_.q, query, head));
      std::vector<float> logits;
      float largest = -kInfinity;
      for (int key = seen.begin; key < seen.end; ++key) {
        logits.push_back(logit(q, query, head, key).value);
        largest = std::max(largest, logits.back());
      }
      float sum = 0;
      for (float& value : logits) sum += value = std::exp2(value - largest);
      Row out{};
      for (int key = seen.begin; key < seen.end; ++key) {
        add(out, logits[key - seen.begin] / sum, v_[key]);
      }
      store(queries_.at<T>(p_.out, query, head), out);
      if (p_.lse.data) *queries_.at<float>(p_.lse, query, head) = largest * kLn2 + std::log(sum);
    });
  }

  void backward(const BackwardParams& p) const {
    std::vector<Row> dk(keys_.length), dv(keys_.length);
    for_each_query([&](int query, int head, Range seen) {
      const Row q = load(queries_.at<T>(p.q, query, head));
      const Row dout = load(queries_.at<T>(p.dout, query, head));
      const float lse = *queries_.at<float>(p.lse, query, head) * kLog2E;
      const float dlse = p.dlse.data ? *queries_.at<float>(p.dlse, query, head) : 0;
      const float row_term = dlse - dot(dout, load(queries_.at<T>(p.out, query, head)));
      Row dq{};
      for (int key = seen.begin; key < seen.end; ++key) {
        const Logit x = logit(q, query, head, key);
        const float weight = std::exp2(std::min(x.value - lse, 0.0f));
        const float dscore = weight * (dot(dout, v_[key]) + row_term) * x.derivative;
        add(dv[key], weight, dout);
        add(dk[key], dscore, q);
        add(dq, dscore, k_[key]);
      }
      store(queries_.at<T>(p.dq, query, head), dq);
    });
    for (int key = 0; key < keys_.length; ++key) {
      store(keys_.at<T>(p.dk, key, kv_head_), dk[key]);
      store(keys_.at<T>(p.dv, key, kv_head_), dv[key]);
    }
  }

 private:
  struct Logit {
    float value;       // In base 2.
    float derivative;  // Of the natural logit, by the dot product.
  };

  template <typename Visit>
  void for_each_query(Visit visit) const {
    for (int head = kv_head_ * p_.group; head < (kv_head_ + 1) * p_.group; ++head) {
      for (int query = 0; query < queries_.length; ++query) {
        visit(query, head, mask_.keys_seen(query, query));
      }
    }
  }

  Logit logit(const Row& q, int query, int head, int key) const {
    const Logits& logits = p_.logits;
    const float score = dot(q, k_[key]);
    Logit x{score * logits.scale, p_.softmax_scale};
    if (logits.cap != 0) {
      const float squashed = std::tanh(score * logits.cap_scale);
      x = {squashed * logits.cap, (1 - squashed * squashed) * p_.softmax_scale};
    }
    if (logits.alibi_slopes.data) {
      const float slope = *logits.alibi_slopes.at<float>(queries_.batch, 0, head);
      x.value -= kLog2E * slope * std::abs(mask_.diagonal(query) - key);
    }
    return x;
  }

  void store(T* to, const Row& row) const {
    for (int i = 0; i < p_.head_dim; ++i) to[i] = T(row[i]);
  }

  static float dot(const Row& a, const Row& b) {
    double sum = 0;
    for (int i = 0; i < kHeadDim; ++i) sum += a[i] * b[i];
    return static_cast<float>(sum);
  }

  static void add(Row& sum, float factor, const Row& row) {
    for (int i = 0; i < kHeadDim; ++i) sum[i] += factor * row[i];
  }

  const Params& p_;
  const int kv_head_;
  const Span queries_;
  const Span keys_;
  const Mask mask_;
  std::vector<Row> k_, v_;
};

template <typename T>
void host_append(const Params& p, int batch, int kv_head) {
  const Span to = append_span(p, batch);
  const size_t bytes = p.head_dim * sizeof(T);
  for (int row = 0; row < to.length; ++row) {
    std::memmove(to.at<T>(p.k, row, kv_head), p.new_k.at<T>(batch, row, kv_head), bytes);
    std::memmove(to.at<T>(p.v, row, kv_head), p.new_v.at<T>(batch, row, kv_head), bytes);
  }
}

// Runs the backward pass if `backward` is given, and otherwise the forward pass.
template <typename T, int kHeadDim>
void host_attention(const Params& p, const BackwardParams* backward) {
  for (int batch = 0; batch < p.batch; ++batch) {
    for (int kv_head = 0; kv_head < p.kv_heads; ++kv_head) {
      host_append<T>(p, batch, kv_head);
      const Span keys = key_span(p, batch);
      HostGroup<T, kHeadDim> group(p, batch, kv_head, keys);
      for (int key = 0; key < keys.length; ++key) {
        group.add_key(group.load(keys.at<T>(p.k, key, kv_head)),
                      group.load(keys.at<T>(p.v, key, kv_head)));
      }
      backward ? group.backward(*backward) : group.forward();
    }
  }
}

}  // namespace flash
