// Four Over Six includes torch's Python binding, but its quantisers use only what comes with it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdio>
