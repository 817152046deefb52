#include "csrc/attention/hopper_backward.dispatch.h"
#include "csrc/attention/portable_backward.dispatch.h"
#include "csrc/attention/sm80/launch.h"
#include "csrc/attention/sm90/launch.h"
#include "csrc/tuning/backward.tuner.h"
#include "csrc/tuning/trials.h"

namespace flash::tuned::backward {

struct Trial : BackwardTrial {
  explicit Trial(const Key& key)
      : BackwardTrial(Shape::standard(key.dtype, key.dtype, true, key.head_dim, key.seqlen_k)
                          .with_value_dim(key.value_dim)) {}

  cudaError_t run(const Candidate& candidate) {
    return candidate(
        [&](const hopper_backward::Kernel& kernel) {
          return hopper::launch_backward(kernel, p, context());
        },
        [&](const portable_backward::Kernel& kernel) {
          return portable::launch_backward(kernel, p, context());
        });
  }

  const BackwardParams p = problem();
};

}  // namespace flash::tuned::backward

int main() { return flash::tuned::backward::tune<flash::tuned::backward::Trial>(); }
