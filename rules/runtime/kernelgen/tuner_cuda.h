// How a tuner times points on a GPU.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "kernelgen/driver.h"
#include "kernelgen/tuner.h"

namespace kernelgen::internal {

// What it allocates lasts as long as the process.
class GpuClock {
 public:
  GpuClock() {
    int device = 0;
    int cache_bytes = 0;
    check(cudaGetDevice(&device), "the tuner needs a GPU, so copy its file to a machine with one");
    check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, device));
    // Reading this much also takes long enough for the host to queue the point behind it.
    blocks_ = (4u * cache_bytes + (64u << 20)) / kBlockBytes;
    check(cudaMalloc(&other_data_, size_t{blocks_} * kBlockBytes));
    check(cudaMemset(other_data_, 0, size_t{blocks_} * kBlockBytes));
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&end_));
    CUmodule module;
    check(KERNELGEN_CALL_DRIVER(cuModuleLoadData, &module, kReader));
    check(KERNELGEN_CALL_DRIVER(cuModuleGetFunction, &reader_, module, "reader"));
  }

  std::string gpu() const {
    return "sm_" + std::to_string(current_cuda_arch()) + " " + current_cuda_model();
  }

  // Throws if a kernel has failed.
  void finish() const {
    check(cudaDeviceSynchronize());
    cudaGetLastError();  // That of a launch which a point has declined must not meet the next.
  }

  void start(const Table& table) {
    is_on_host_ = !table.current_arch;  // A chain may have such a back end.
    if (is_on_host_) {
      finish();
      return host_.start(table);
    }
    void* arguments[] = {&other_data_};
    check(KERNELGEN_CALL_DRIVER(cuLaunchKernel, reader_, blocks_, 1u, 1u, kBlockBytes / 16, 1u, 1u,
                                0u, nullptr, arguments, nullptr));
    check(cudaEventRecord(start_));
  }

  // Returns the microseconds since `start`.
  double stop() {
    if (is_on_host_) {
      finish();
      return host_.stop();
    }
    check(cudaEventRecord(end_));
    finish();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, end_));
    return 1e3 * milliseconds;
  }

 private:
  static constexpr unsigned kBlockBytes = 512 * 16;

  // Empties L2 by reading, 16 bytes a thread. After a memset, the point would pay for writing the
  // cache back. The data is zeros, so the store never happens; it only keeps the load alive.
  static constexpr char kReader[] = R"(
.version 6.3
.target sm_50
.address_size 64
.visible .entry reader(.param .u64 data) {
  .reg .pred %p;
  .reg .b32 %r<7>;
  .reg .b64 %a<2>;
  ld.param.u64 %a0, [data];
  cvta.to.global.u64 %a0, %a0;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r0, %r0, %r1, %r2;
  mad.wide.u32 %a1, %r0, 16, %a0;
  ld.global.v4.u32 {%r3, %r4, %r5, %r6}, [%a1];
  or.b32 %r3, %r3, %r4;
  or.b32 %r5, %r5, %r6;
  or.b32 %r3, %r3, %r5;
  setp.ne.u32 %p, %r3, 0;
  @%p st.global.u32 [%a0], %r3;
  ret;
})";

  static void check(cudaError_t status, const char* what = "CUDA failed") {
    if (status == cudaSuccess) return;
    throw std::runtime_error(what + std::string(": ") + cuda_error_text(status));
  }

  HostClock host_;
  bool is_on_host_ = false;
  void* other_data_ = nullptr;
  unsigned blocks_ = 0;
  CUfunction reader_ = nullptr;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t end_ = nullptr;
};

}  // namespace kernelgen::internal
