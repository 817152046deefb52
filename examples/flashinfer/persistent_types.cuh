// The types that FlashInfer's persistent kernel takes. Its headers have defaults for the other
// kernels only. The kernel fixes the members' names.
#pragma once

#include <flashinfer/attention/variant_helper.cuh>
#include <flashinfer/fastdiv.cuh>
#include <flashinfer/math.cuh>

template <typename Q, typename KV>
struct PersistentParams {
  using DTypeQ = Q;
  using DTypeKV = KV;
  using DTypeO = Q;
  using IdType = int32_t;

  // From the caller.
  Q *q, *final_o;
  KV *k, *v;
  float* final_lse;
  int32_t* kv_indices;
  uint32_t num_kv_heads;
  flashinfer::uint_fastdiv gqa_group_size, page_size;
  uint32_t q_stride_n, q_stride_h;
  uint32_t k_stride_page, k_stride_n, k_stride_h;
  uint32_t v_stride_page, v_stride_n, v_stride_h;
  float sm_scale, logits_soft_cap, v_scale;

  // From FlashInfer's planner.
  int32_t *work_indptr, *kv_head_idx_arr, *len_kv_chunk;
  int32_t *q_indptr, *q_start, *q_len;
  int32_t *kv_indptr, *kv_start, *kv_end, *kv_len;
  int32_t *partial_indptr, *merge_indptr, *merge_o_indices, *num_packed_qo_len;
  Q* partial_o;
  float* partial_lse;

  // For FP4 caches, which no module here has.
  uint8_t *maybe_k_cache_sf, *maybe_v_cache_sf;
  uint32_t k_sf_stride_page, k_sf_stride_n, k_sf_stride_h;
  uint32_t v_sf_stride_page, v_sf_stride_n, v_sf_stride_h;
};

// The kernel multiplies each logit by sm_scale_log2, after transforming it if there is a cap.
template <bool kSoftCap>
struct PersistentVariant : flashinfer::AttentionVariantBase {
  static constexpr bool use_logits_soft_cap = kSoftCap;
  float sm_scale_log2;
  float to_tanh;

  template <typename Params>
  __device__ PersistentVariant(const Params& params, uint32_t, uint8_t*)
      : sm_scale_log2((kSoftCap ? params.logits_soft_cap : params.sm_scale) *
                      flashinfer::math::log2e),
        to_tanh(kSoftCap ? params.sm_scale / params.logits_soft_cap : 0) {}

  template <typename Params, typename... Position>
  __device__ float LogitsTransform(const Params&, float logit, Position...) const {
    return kSoftCap ? flashinfer::math::tanh(logit * to_tanh) : logit;
  }
};
