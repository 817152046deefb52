#include "kernelgen/launch.h"

#include <cuda.h>

namespace kernelgen::internal {
namespace {

constexpr unsigned kPortableClusterBlocks = 8;

// Found at run time, so that a program loads on a machine without a driver. CUDA 12's runtime has
// no calls of its own for these.
template <typename Function, typename... Arguments>
cudaError_t call_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr);
#endif
  if (status != cudaSuccess) return status;
  if (!function) return cudaErrorInsufficientDriver;
  // The driver and the runtime give their errors the same numbers.
  return static_cast<cudaError_t>(reinterpret_cast<Function*>(function)(arguments...));
}

#define CALL_DRIVER(name, ...) call_driver<decltype(name)>(#name, __VA_ARGS__)

// A library and its kernels belong to no device: the driver loads them onto each that uses them.
// Threads that race here each load one and all but the first unload theirs, so none has to wait.
cudaError_t load(DeviceKernel& kernel, void*& handle) {
  void* library = __atomic_load_n(&kernel.code->library, __ATOMIC_ACQUIRE);
  if (!library) {
    CUlibrary own;
    const cudaError_t status = CALL_DRIVER(cuLibraryLoadData, &own, kernel.code->image, nullptr,
                                           nullptr, 0u, nullptr, nullptr, 0u);
    if (status != cudaSuccess) return status;
    if (__atomic_compare_exchange_n(&kernel.code->library, &library, own, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
      library = own;
    } else {
      CALL_DRIVER(cuLibraryUnload, own);
    }
  }
  CUkernel found;
  const cudaError_t status =
      CALL_DRIVER(cuLibraryGetKernel, &found, static_cast<CUlibrary>(library), kernel.name);
  if (status == cudaSuccess) __atomic_store_n(&kernel.handle, handle = found, __ATOMIC_RELEASE);
  return status;
}

// Lets the kernel have all the shared memory, and the largest clusters, of the current device.
cudaError_t raise_limits(DeviceKernel& kernel, CUkernel handle) {
  int ordinal = 0;
  cudaError_t status = cudaGetDevice(&ordinal);
  const uint64_t bit = ordinal < 64 ? uint64_t{1} << ordinal : 0;
  if (status != cudaSuccess || __atomic_load_n(&kernel.raised_on, __ATOMIC_ACQUIRE) & bit) {
    return status;
  }
  CUdevice device;
  int most = 0;
  int fixed = 0;
  int has_clusters = 0;
  const auto ok = [&](cudaError_t result) { return (status = result) == cudaSuccess; };
  const auto set = [&](CUfunction_attribute attribute, int value) {
    return ok(CALL_DRIVER(cuKernelSetAttribute, attribute, value, handle, device));
  };
  const bool raised =
      ok(CALL_DRIVER(cuDeviceGet, &device, ordinal)) &&
      ok(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal)) &&
      ok(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, ordinal)) &&
      ok(CALL_DRIVER(cuKernelGetAttribute, &fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle,
                     device)) &&
      set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most - fixed) &&
      (!has_clusters || set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  if (raised) __atomic_fetch_or(&kernel.raised_on, bit, __ATOMIC_RELEASE);
  return status;
}

}  // namespace

cudaError_t launch(DeviceKernel& kernel, const Launch& launch, void** arguments) {
  void* handle = __atomic_load_n(&kernel.handle, __ATOMIC_ACQUIRE);
  cudaError_t status = handle ? cudaSuccess : load(kernel, handle);
  const unsigned blocks = launch.cluster.x * launch.cluster.y * launch.cluster.z;
  if (status == cudaSuccess && (launch.shared_bytes > 0 || blocks > kPortableClusterBlocks)) {
    status = raise_limits(kernel, static_cast<CUkernel>(handle));
  }
  if (status != cudaSuccess) return status;

  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {launch.cluster.x, launch.cluster.y, launch.cluster.z};
  const bool has_cluster = launch.cluster.x || launch.cluster.y || launch.cluster.z;
  const cudaLaunchConfig_t config{launch.grid,   launch.block, launch.shared_bytes,
                                  launch.stream, &cluster,     has_cluster};
  return cudaLaunchKernelExC(&config, handle, arguments);
}

}  // namespace kernelgen::internal
