// The module flash_kernels._paged. Python allocates the results and passes them in.
#include "csrc/attention/binding.h"

#include "csrc/paged/paged.h"

namespace flash {
namespace {

void forward_kvcache(ArgumentReader& read) {
  const Arguments a = read_kvcache_call(read);
  FfiCall& call = read.call();
  a.block_table ? attention_forward(a.attention, a.cache, {*a.block_table}, call, call.stream())
                : attention_forward_8_bit(a.attention, a.cache, call, call.stream());
}

}  // namespace
}  // namespace flash

FLASH_EXPORT_READER_FUNC(forward_kvcache, flash::forward_kvcache)
FLASH_EXPORT_ATTEMPT(forward_kvcache, flash::forward_kvcache)
FLASH_EXPORT_FAULTS()
