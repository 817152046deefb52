// The integer types of <stdint.h>, which NVRTC does not have.
#pragma once

#ifdef __CUDACC_RTC__
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
#else
#include <stdint.h>
#endif
