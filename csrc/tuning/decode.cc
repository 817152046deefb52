#include "csrc/paged/sm80/launch.h"
#include "csrc/tuning/decode.tuner.h"
#include "csrc/tuning/trials.h"

namespace flash::tuned::decode {

struct Trial : ForwardTrial {
  explicit Trial(const Key& key)
      : ForwardTrial(Shape::decoding(key.dtype, key.kv_dtype, key.head_dim, key.seqlen_k)) {}

  void run(const Kernel& kernel) {
    check_cuda(portable::launch_decode(kernel, p, context()), "launching");
  }

  const PagedParams p = paged();
};

}  // namespace flash::tuned::decode

int main() { return flash::tuned::decode::tune<flash::tuned::decode::Trial>(); }
