#include "csrc/attention/sm80/launch.h"
#include "csrc/tuning/split_kv.tuner.h"
#include "csrc/tuning/trials.h"

namespace flash::tuned::split_kv {

struct Trial : ForwardTrial {
  explicit Trial(const Key& key)
      : ForwardTrial(Shape::decoding(key.dtype, key.dtype, key.head_dim, key.seqlen_k)) {}

  void run(const Kernel& kernel) {
    check_cuda(portable::launch_split_kv(kernel, p, context()), "launching");
  }

  const Params p = dense();
};

}  // namespace flash::tuned::split_kv

int main() { return flash::tuned::split_kv::tune<flash::tuned::split_kv::Trial>(); }
