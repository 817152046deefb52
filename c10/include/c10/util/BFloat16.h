#pragma once

#include <c10/util/narrow_float.h>

namespace c10 {
using BFloat16 = NarrowFloat<__nv_bfloat16>;
}

template <>
struct std::numeric_limits<c10::BFloat16> : c10::NarrowLimits<c10::BFloat16, 7> {};
