// Runs FlashInfer's planner, which splits long sequences among blocks, and then its kernel.
// A server would plan once a step, and use the plan for every layer.
#pragma once

#include <flashinfer/attention/decode.cuh>
#include <flashinfer/attention/default_decode_params.cuh>
#include <flashinfer/attention/scheduler.cuh>
#include <flashinfer/attention/variants.cuh>
#include <vector>

#include "flashinfer/decode_call.h"

// GPU memory that is freed in stream order.
class Scratch {
 public:
  explicit Scratch(cudaStream_t stream) : stream_(stream) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    for (void* block : blocks_) cudaFreeAsync(block, stream_);
  }

  template <typename T>
  cudaError_t allocate(T*& block, size_t bytes) {
    FLASHINFER_CUDA_CALL(cudaMallocAsync(&block, std::max<size_t>(bytes, 1), stream_));
    blocks_.push_back(block);
    return cudaSuccess;
  }

  cudaError_t upload(int32_t*& copy, const int32_t* host, size_t count) {
    FLASHINFER_CUDA_CALL(allocate(copy, count * sizeof *host));
    return cudaMemcpyAsync(copy, host, count * sizeof *host, cudaMemcpyHostToDevice, stream_);
  }

 private:
  cudaStream_t stream_;
  std::vector<void*> blocks_;
};

template <typename Q, typename KV, int kHeadDim, flashinfer::PosEncodingMode kPosEnc,
          typename Variant>
cudaError_t plan_and_decode(const DecodeCall& call, cudaStream_t stream) {
  using namespace flashinfer;
  using Params = BatchDecodeParams<Q, KV, Q, int32_t>;
  Scratch scratch(stream);

  DecodePlanInfo plan;
  char *floats, *ints;
  DISPATCH_GQA_GROUP_SIZE(call.heads / call.kv_heads, kGroup, {
    auto estimate = BatchDecodeWithPagedKVCacheWorkEstimationDispatched<kGroup, kHeadDim, kPosEnc,
                                                                        Variant, Params>;
    size_t float_bytes = 0;
    size_t int_bytes = 0;
    FLASHINFER_CUDA_CALL((DecodePlanWorkspaceSize<kHeadDim, kPosEnc, Variant, Params>(
        float_bytes, int_bytes, call.page_starts, call.batch, call.heads, call.page_size,
        /*enable_cuda_graph=*/false, stream, estimate)));
    FLASHINFER_CUDA_CALL(scratch.allocate(floats, float_bytes));
    FLASHINFER_CUDA_CALL(scratch.allocate(ints, int_bytes));
    // An upload from pageable memory has read its source by the time it returns.
    std::vector<char> staging(int_bytes);
    FLASHINFER_CUDA_CALL((DecodePlan<kHeadDim, kPosEnc, Variant, Params>(
        floats, float_bytes, ints, staging.data(), int_bytes, plan, call.page_starts, call.batch,
        call.heads, call.page_size, /*enable_cuda_graph=*/false, stream, estimate)));
  });

  int32_t *page_starts, *page_ids, *last_page_len;
  FLASHINFER_CUDA_CALL(scratch.upload(page_starts, call.page_starts, call.batch + 1));
  FLASHINFER_CUDA_CALL(scratch.upload(page_ids, call.page_ids, call.page_starts[call.batch]));
  FLASHINFER_CUDA_CALL(scratch.upload(last_page_len, call.last_page_len, call.batch));
  const paged_kv_t<KV, int32_t> cache(call.kv_heads, call.page_size, kHeadDim, call.batch,
                                      QKVLayout::kNHD, static_cast<KV*>(call.k_pages),
                                      static_cast<KV*>(call.v_pages), page_ids, page_starts,
                                      last_page_len);

  Params params(static_cast<Q*>(call.q), /*q_rope_offset=*/nullptr, cache,
                static_cast<Q*>(call.out), /*lse=*/nullptr, call.alibi_slopes, call.heads,
                /*q_stride_n=*/call.heads * kHeadDim, /*q_stride_h=*/kHeadDim, call.window_left,
                call.soft_cap, call.scale, /*rope_scale=*/1, call.rope_theta);
  const auto planned = [&](int64_t offset) { return reinterpret_cast<int32_t*>(ints + offset); };
  params.padded_batch_size = plan.padded_batch_size;
  params.request_indices = planned(plan.request_indices_offset);
  params.kv_tile_indices = planned(plan.kv_tile_indices_offset);
  params.kv_chunk_size_ptr = planned(plan.kv_chunk_size_ptr_offset);
  params.o_indptr = planned(plan.o_indptr_offset);
  return BatchDecodeWithPagedKVCacheDispatched<kHeadDim, kPosEnc, Variant>(
      params, plan.split_kv ? reinterpret_cast<Q*>(floats + plan.v_offset) : nullptr,
      plan.split_kv ? reinterpret_cast<float*>(floats + plan.s_offset) : nullptr,
      /*enable_pdl=*/false, stream);
}
