// Lets a kernel take its place on the card while the one before it still runs. This hides a launch
// on sm_90 and later, and changes nothing on older cards.
#pragma once

#include "csrc/common/arithmetic.h"

namespace flash {

FLASH_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// A kernel of Launcher::launch_overlapping must begin with this.
FLASH_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace flash
