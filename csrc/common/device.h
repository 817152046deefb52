// Selecting and describing a CUDA device.
#pragma once

#include "csrc/common/launch_context.h"

namespace flash {

// Throws std::runtime_error unless `status` is cudaSuccess.
void check_cuda(cudaError_t status, const char* action);

// Makes a device current for its own lifetime.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

  // The environment variable FLASH_KERNELS_PORTABLE_TILES=1 lowers the shared memory reported here
  // to kPortableSharedBytes, so that a large card can test the tiles of the small ones.
  LaunchContext launch_context(cudaStream_t stream, Workspace& workspace) const;

 private:
  int device_;
  void* previous_ = nullptr;
  bool switched_ = false;
};

}  // namespace flash
