#include "csrc/attention/faults.h"

#include <atomic>
#include <cstdio>
#include <mutex>

#include "csrc/common/device.h"

namespace flash {
namespace {

// A page that the devices can write, so that the host learns of a fault without asking them.
struct alignas(4096) Report {
  Fault fault{};
  std::atomic<bool> is_mapped{false};
  std::mutex mapping;

  ~Report() {
    if (fault) std::fprintf(stderr, "flash_kernels: %s\n", deferred_message(fault).c_str());
  }

  static std::string deferred_message(const Fault& fault) {
    return "in an earlier attention call on the GPU, " + describe(fault) +
           ". That sequence's results are NaN.";
  }
};

Report own_report;
std::atomic<Report*> report{&own_report};

void map(Report& page) {
  // Mapping is no work on a stream, but while a graph is captured it needs this mode.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  const cudaError_t status =
      cudaHostRegister(&page, sizeof page, cudaHostRegisterPortable | cudaHostRegisterMapped);
  cudaThreadExchangeStreamCaptureMode(&mode);
  check_cuda(status, "mapping the memory for errors");
  page.is_mapped = true;
}

}  // namespace

std::string describe(const Fault& fault) {
  const std::string value = std::to_string(fault.value), most = std::to_string(fault.most);
  const std::string sequence = "sequence " + std::to_string(fault.sequence);
  const auto entry = [&](const std::string& subject, const char* limit) {
    return subject + " " + value + " for " + sequence + "; expected 0 to " + most + limit;
  };
  const auto longest = [&](const std::string& name) {
    return name + " is " + most + "; expected at least the " + value + " rows of " + sequence;
  };
  switch (fault.culprit) {
    case Culprit::kCuSeqlensQ:
      return entry("cu_seqlens_q has", ", the rows of q, in rising order");
    case Culprit::kCuSeqlensK:
      return entry("cu_seqlens_k has", ", the rows of k, in rising order");
    case Culprit::kSequsedQ:
      return entry("seqused_q is", "");
    case Culprit::kSequsedK:
      return entry("seqused_k is", "");
    case Culprit::kMaxSeqlenQ:
      return longest("max_seqlen_q");
    case Culprit::kMaxSeqlenK:
      return longest("max_seqlen_k");
    case Culprit::kCacheSeqlens:
      return entry("cache_seqlens is", ", to fit the cache with any appended rows");
    case Culprit::kCacheBatchIdx:
      return entry("cache_batch_idx is", "");
    case Culprit::kCacheLeftpad:
      return entry("cache_leftpad is", ", its length");
    case Culprit::kBlockTable:
      return entry("block_table has the page", "");
    case Culprit::kStepOfCuSeqlensK:
      return entry("cu_seqlens_k has a step of", ", to fit a row of block_table");
    case Culprit::kNone:
      break;
  }
  return "";
}

Fault* fault_report() {
  Report& page = *report;
  if (!page.is_mapped) {
    const std::lock_guard lock(page.mapping);
    if (!page.is_mapped) map(page);
  }
  void* address = nullptr;
  if (cudaHostGetDevicePointer(&address, &page, 0) != cudaSuccess) {
    cudaGetLastError();
    map(page);  // cudaDeviceReset ends a mapping.
    check_cuda(cudaHostGetDevicePointer(&address, &page, 0), "finding the memory for errors");
  }
  return static_cast<Fault*>(address);
}

void* share_fault_report(void* other) {
  if (other) report = static_cast<Report*>(other);
  return report;
}

void throw_deferred_error() {
  Fault& reported = report.load()->fault;
  int* const culprit = reinterpret_cast<int*>(&reported.culprit);
  if (__atomic_load_n(culprit, __ATOMIC_ACQUIRE) == 0) return;
  Fault fault = reported;
  fault.culprit = static_cast<Culprit>(__atomic_exchange_n(culprit, 0, __ATOMIC_ACQ_REL));
  if (fault) throw DeferredError(Report::deferred_message(fault));
}

}  // namespace flash
