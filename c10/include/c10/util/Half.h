#pragma once

#include <c10/util/narrow_float.h>

namespace c10 {
using Half = NarrowFloat<__half>;
}

template <>
struct std::numeric_limits<c10::Half> : c10::NarrowLimits<c10::Half, 10> {};
