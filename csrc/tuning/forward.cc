#include "csrc/attention/hopper_forward.dispatch.h"
#include "csrc/attention/portable_forward.dispatch.h"
#include "csrc/attention/sm80/launch.h"
#include "csrc/attention/sm90/launch.h"
#include "csrc/tuning/forward.tuner.h"
#include "csrc/tuning/trials.h"

namespace flash::tuned::forward {

struct Trial : ForwardTrial {
  explicit Trial(const Key& key)
      : ForwardTrial(Shape::standard(key.dtype, key.dtype, key.causal, key.head_dim, key.seqlen_k)
                         .with_value_dim(key.value_dim)) {}

  cudaError_t run(const Candidate& candidate) {
    return candidate(
        [&](const hopper_forward::Kernel& kernel) {
          return hopper::launch_forward(kernel, p, context());
        },
        [&](const portable_forward::Kernel& kernel) {
          return portable::launch_forward(kernel, p, context());
        });
  }

  const Params p = dense();
};

}  // namespace flash::tuned::forward

int main() { return flash::tuned::forward::tune<flash::tuned::forward::Trial>(); }
