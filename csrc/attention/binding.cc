// The module flash_kernels._attention. Python allocates the results and passes them in.
#include "csrc/attention/binding.h"

namespace flash {
namespace {

void forward(ArgumentReader& read) {
  Arguments a;
  read_tensors(read, a.attention);
  read_options(read, a);
  attention_forward(a.attention, read.call(), read.call().stream());
}

void forward_kvcache(ArgumentReader& read) {
  const Arguments a = read_kvcache_call(read);
  attention_forward(a.attention, a.cache, read.call(), read.call().stream());
}

void backward(ArgumentReader& read) {
  Arguments a;
  read_tensors(read, a.attention);
  read("dout", a.gradients.dout);
  read("dlse", a.gradients.dlse);
  read("dq", a.gradients.dq);
  read("dk", a.gradients.dk);
  read("dv", a.gradients.dv);
  read("dsinks", a.gradients.dsinks);
  read("dalibi_slopes", a.gradients.dalibi_slopes);
  read_options(read, a);
  if (!a.attention.sinks) a.gradients.dsinks.reset();
  if (!a.slope_gradient) a.gradients.dalibi_slopes.reset();
  attention_backward(a.attention, a.gradients, read.call(), read.call().stream());
}

void weights(ArgumentReader& read) {
  Arguments a;
  Tensor matrix;
  int64_t block_keys;
  read_tensors(read, a.attention);
  read("weights", matrix);
  read("block_keys", block_keys);
  read_options(read, a);
  attention_weights(a.attention, matrix, block_keys, read.call().stream());
}

void merge_states(ArgumentReader& read) {
  AttentionState a, b, merged;
  read("out_a", a.out);
  read("lse_a", a.lse);
  read("out_b", b.out);
  read("lse_b", b.lse);
  read("out", merged.out);
  read("lse", merged.lse);
  read.expect_end();
  merge_attention_states(a, b, merged, read.call().stream());
}

}  // namespace
}  // namespace flash

FLASH_EXPORT_READER_FUNC(forward, flash::forward)
FLASH_EXPORT_READER_FUNC(forward_kvcache, flash::forward_kvcache)
FLASH_EXPORT_READER_FUNC(backward, flash::backward)
FLASH_EXPORT_READER_FUNC(weights, flash::weights)
FLASH_EXPORT_READER_FUNC(merge_states, flash::merge_states)
FLASH_EXPORT_ATTEMPT(forward, flash::forward)
FLASH_EXPORT_ATTEMPT(forward_kvcache, flash::forward_kvcache)
FLASH_EXPORT_FAULTS()
FLASH_EXPORT_FOR_XLA(forward)
FLASH_EXPORT_FOR_XLA(backward)
