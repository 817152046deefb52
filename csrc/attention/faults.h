// How the faults of core/fault.h reach the caller.
#pragma once

#include <string>

#include "csrc/attention/attention.h"
#include "csrc/attention/core/fault.h"
#include "csrc/common/check.h"

namespace flash {

std::string describe(const Fault& fault);

// For a problem on the host, whose faults can be found before anything is written.
template <typename Problem>
void reject_faults(const Problem& p) {
  for (int batch = 0; batch < p.batch; ++batch) {
    if (const Fault fault = find_fault(p, batch)) reject(describe(fault));
  }
}

// Where the kernels of the current device write a fault, for throw_deferred_error().
Fault* fault_report();

// Each shared library has a copy of this code, and so a place of its own for that report. This
// returns the one in use, having first taken `other`, if that is not null.
void* share_fault_report(void* other);

}  // namespace flash
