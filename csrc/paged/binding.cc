// The module flash_kernels._paged. Python allocates the results and passes them in.
#include "csrc/attention/binding.h"

#include "csrc/paged/paged.h"

namespace flash {
namespace {

void forward_kvcache(ArgumentReader& read) {
  const Arguments a = read_kvcache_call(read);
  if (!a.block_table) reject("block_table is missing; a paged cache needs one");
  const Pages pages{*a.block_table, a.k_descale, a.v_descale};
  attention_forward(a.attention, a.cache, pages, read.call(), read.call().stream());
}

}  // namespace
}  // namespace flash

FLASH_EXPORT_READER_FUNC(forward_kvcache, flash::forward_kvcache)
