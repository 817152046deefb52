#include "csrc/paged/hopper_prefill.dispatch.h"
#include "csrc/paged/portable_prefill.dispatch.h"
#include "csrc/paged/sm80/launch.h"
#include "csrc/paged/sm90/launch.h"
#include "csrc/tuning/prefill.tuner.h"
#include "csrc/tuning/trials.h"

namespace flash::tuned::prefill {

struct Trial : ForwardTrial {
  explicit Trial(const Key& key)
      : ForwardTrial(Shape::standard(key.dtype, key.kv_dtype, true, key.head_dim, key.seqlen_k)) {}

  cudaError_t run(const Candidate& candidate) {
    return candidate(
        [&](const flash::paged::hopper_prefill::Kernel& kernel) {
          return hopper::launch_prefill(kernel, p, context());
        },
        [&](const flash::paged::portable_prefill::Kernel& kernel) {
          return portable::launch_prefill(kernel, p, context());
        });
  }

  const PagedParams p = paged();
};

}  // namespace flash::tuned::prefill

int main() { return flash::tuned::prefill::tune<flash::tuned::prefill::Trial>(); }
