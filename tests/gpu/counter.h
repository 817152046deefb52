#pragma once

#ifdef __CUDACC__
// Returns `value`, and adds it to a total on the device.
__device__ int counted(int value);
#endif

int total();
