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
  read_options(read, a);
  attention_backward(a.attention, a.gradients, read.call(), read.call().stream());
}

}  // namespace
}  // namespace flash

FLASH_EXPORT_READER_FUNC(forward, flash::forward)
FLASH_EXPORT_READER_FUNC(forward_kvcache, flash::forward_kvcache)
FLASH_EXPORT_READER_FUNC(backward, flash::backward)
