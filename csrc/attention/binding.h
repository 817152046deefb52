// The arguments that the bindings of attention share.
#pragma once

#include "csrc/attention/attention.h"
#include "csrc/attention/faults.h"
#include "csrc/common/argument_reader.h"

namespace flash {

// One call from Python. An option goes straight into its field of the C++ API, if it has one here.
struct Arguments {
  Attention attention;
  KvCache cache;
  Gradients gradients;

  // These become Attention::packed, which is absent or whole.
  std::optional<Tensor> cu_seqlens_q, cu_seqlens_k;
  int64_t max_seqlen_q = 0, max_seqlen_k = 0;

  std::optional<Tensor> block_table;  // For the Pages of csrc/paged.
  bool slope_gradient = false;        // Whether Gradients::dalibi_slopes is wanted.
};

// The fields of `Options` in python/flash_kernels/_attention_options.py, in their order.
template <typename Visit>
void for_each_option(Arguments& a, Visit&& visit) {
  visit("softmax_scale", a.attention.softmax_scale);
  visit("causal", a.attention.causal);
  visit("window_left", a.attention.window_left);
  visit("window_right", a.attention.window_right);
  visit("softcap", a.attention.softcap);
  visit("alibi_slopes", a.attention.alibi_slopes);
  visit("cu_seqlens_q", a.cu_seqlens_q);
  visit("cu_seqlens_k", a.cu_seqlens_k);
  visit("max_seqlen_q", a.max_seqlen_q);
  visit("max_seqlen_k", a.max_seqlen_k);
  visit("deterministic", a.gradients.deterministic);
  visit("cache_seqlens", a.cache.seqlens);
  visit("cache_batch_idx", a.cache.batch_idx);
  visit("cache_leftpad", a.cache.leftpad);
  visit("num_splits", a.cache.num_splits);
  visit("block_table", a.block_table);
  visit("k_descale", a.attention.k_descale);
  visit("v_descale", a.attention.v_descale);
  visit("dropout_p", a.attention.dropout_p);
  visit("dropout_seeds", a.attention.dropout_seeds);
  visit("rotary_cos", a.cache.rotary_cos);
  visit("rotary_sin", a.cache.rotary_sin);
  visit("rotary_interleaved", a.cache.rotary_interleaved);
  visit("sinks", a.attention.sinks);
  visit("attention_chunk", a.attention.attention_chunk);
  visit("seqused_q", a.attention.seqused_q);
  visit("seqused_k", a.attention.seqused_k);
  visit("batch_invariant", a.attention.batch_invariant);
  visit("q_descale", a.attention.q_descale);
  visit("slope_gradient", a.slope_gradient);
}

// Every function of a module starts with these tensors.
inline void read_tensors(ArgumentReader& read, Attention& attention) {
  read("q", attention.q);
  read("k", attention.k);
  read("v", attention.v);
  read("out", attention.out);
  read("lse", attention.lse);
}

// Every function of a module ends with the options.
inline void read_options(ArgumentReader& read, Arguments& a) {
  for_each_option(a, [&](std::string_view name, auto& field) {
    if (!read.has_ended_early()) read(name, field);
  });
  read.expect_end();
  if (a.cu_seqlens_q.has_value() != a.cu_seqlens_k.has_value()) {
    reject("only one of cu_seqlens_q and cu_seqlens_k is given; expected both");
  }
  if (a.cu_seqlens_q) {
    a.attention.packed = {*a.cu_seqlens_q, *a.cu_seqlens_k, a.max_seqlen_q, a.max_seqlen_k};
  }
}

// The arguments of `forward_kvcache`, which both modules have.
inline Arguments read_kvcache_call(ArgumentReader& read) {
  Arguments a;
  read_tensors(read, a.attention);
  read("the new k", a.cache.new_k);
  read("the new v", a.cache.new_v);
  read_options(read, a);
  return a;
}

// Returns false for arguments that `function` refuses. That costs far less than a Python exception.
template <typename Function>
bool attempt(tvm::ffi::PackedArgs arguments, Function function) {
  ArgumentReader read(arguments, true);
  return read.call().run([&] {
    try {
      function(read);
      return true;
    } catch (const DeferredError&) {
      throw;
    } catch (const std::invalid_argument&) {
      return false;
    }
  });
}

inline void raise_deferred_error() {
  try {
    throw_deferred_error();
  } catch (const DeferredError& error) {
    throw tvm::ffi::Error("ValueError", error.what(), "");
  }
}

}  // namespace flash

// Exports an attempt() at `function` as try_`name`.
#define FLASH_EXPORT_ATTEMPT(name, function)                                                      \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_try_##name(void*, const TVMFFIAny* arguments,       \
                                                         int32_t count, TVMFFIAny* result) {      \
    TVM_FFI_SAFE_CALL_BEGIN();                                                                    \
    *reinterpret_cast<tvm::ffi::Any*>(result) =                                                   \
        flash::attempt({reinterpret_cast<const tvm::ffi::AnyView*>(arguments), count}, function); \
    TVM_FFI_SAFE_CALL_END();                                                                      \
  }

#define FLASH_EXPORT_FAULTS()                                                  \
  TVM_FFI_DLL_EXPORT_TYPED_FUNC(share_fault_report, flash::share_fault_report) \
  TVM_FFI_DLL_EXPORT_TYPED_FUNC(raise_deferred_error, flash::raise_deferred_error)
