#include "csrc/paged/sm90/launch.h"
#include "csrc/tuning/fp8.tuner.h"
#include "csrc/tuning/trials.h"

namespace flash::tuned::fp8 {

struct Trial : ForwardTrial {
  explicit Trial(const Key& key)
      : ForwardTrial(Shape::standard("e4m3", "e4m3", true, key.head_dim, key.seqlen_k)) {}

  void run(const Kernel& kernel) {
    check_cuda(hopper::launch_fp8(kernel, p, context()), "launching");
  }

  const PagedParams p = of_8_bits();
};

}  // namespace flash::tuned::fp8

int main() { return flash::tuned::fp8::tune<flash::tuned::fp8::Trial>(); }
