#pragma once

#include "csrc/attention/jobs/job.h"
#include "csrc/common/device.h"
#include "csrc/common/launcher.h"
#include "csrc/common/tensor.h"

namespace flash {

// Runs `job` on the device of `like`, for its dtype. `find_kernel(dtype)` returns the job's point.
template <typename Job, typename FindKernel>
void run_job(const Job& job, const Tensor& like, cudaStream_t stream, FindKernel find_kernel) {
  if (like.device == kHost) {
    const bool half = like.dtype == "float16";
    for (int64_t item = 0; item < job.count(); ++item) {
      half ? job.template run<__half>(item) : job.template run<__nv_bfloat16>(item);
    }
    return;
  }
  const DeviceScope device(like.device);
  Launcher launcher(stream);
  launcher.launch(find_kernel(dtype_axis(like)), ceil_div(job.count(), kJobThreads), kJobThreads, 0,
                  job);
  check_cuda(launcher.status(), "launching a kernel");
}

}  // namespace flash
