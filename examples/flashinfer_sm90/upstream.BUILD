load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob([
        "cutlass/**",
        "cutlass_util/**",
        "include/**",
    ]),
    # CUDA 13 has only the versioned forms of these types.
    defines = [
        "PFN_cuTensorMapEncodeIm2col=PFN_cuTensorMapEncodeIm2col_v12000",
        "PFN_cuTensorMapEncodeTiled=PFN_cuTensorMapEncodeTiled_v12000",
    ],
    includes = [
        "cutlass",
        "cutlass_util",
        "include",
    ],
)

# What upstream's own generator wrote for the masks 0 and 1: one file for each distinct text.
filegroup(
    name = "generated",
    srcs = glob(["generated/batch_paged_prefill_*_mask_%d_*_sm90.cu" % mask for mask in (0, 1)]),
)
