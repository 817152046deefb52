"""What FlashInfer's families of modules have in common."""

load("@rules_kernelgen//rules:defs.bzl", "kernel_library")

visibility("private")

_SPELLINGS = {
    "bf16": "nv_bfloat16",
    "e4m3": "__nv_fp8_e4m3",
    "e5m2": "__nv_fp8_e5m2",
    "f16": "half",
    "alibi": "flashinfer::PosEncodingMode::kALiBi",
    "none": "flashinfer::PosEncodingMode::kNone",
    "rope": "flashinfer::PosEncodingMode::kRoPELlama",
}

def family(*, name, points, archs = ["80", "90"], copts = [], deps = [], **kwargs):
    """A kernel_library of the template `<name>.cu.j2`, with FlashInfer's headers and options.

    Args:
        name: The family.
        points: One for each module.
        archs: See kernel_library.
        copts: Further options for nvcc.
        deps: Further headers.
        **kwargs: For kernel_library.
    """
    kernel_library(
        name = name,
        template = name + ".cu.j2",
        points = points,
        spellings = {
            axis: {point[axis]: _SPELLINGS[point[axis]] for point in points}
            for axis in ["dtype", "kv_dtype", "posenc"]
            if axis in points[0]
        },
        archs = archs,
        copts = ["--use_fast_math", "-static-global-template-stub=false"] + copts,
        deps = deps + ["@flashinfer_0_7//:headers"],
        tags = ["manual"],
        **kwargs
    )
