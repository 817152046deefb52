"""The axes and the signatures that the libraries of attention share."""

visibility("//csrc/...")

DTYPES = ["fp16", "bf16"]

HEAD_DIMS = list(range(32, 257, 32))

DEVICE_TYPES = {"bf16": "flash::Bf16", "fp16": "flash::Fp16"}

HOST_TYPES = {"bf16": "__nv_bfloat16", "fp16": "__half"}

def _device_library(params):
    return {
        "memory_mb": 500,
        "round_up": ["head_dim"],
        "signature": "cudaError_t(const flash::{}&, const flash::LaunchContext&)".format(params),
        "signature_includes": ["csrc/attention/core/params.h", "csrc/common/launch_context.h"],
        "spellings": {"dtype": DEVICE_TYPES},
    }

# Arguments of kernel_library, on which the back ends of a chain agree.
FORWARD = _device_library("Params")
BACKWARD = _device_library("BackwardParams")
