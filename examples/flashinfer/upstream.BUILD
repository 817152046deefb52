load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

# The wheel's CCCL is newer than CUDA 13.0's, and the kernels need it.
cc_library(
    name = "headers",
    hdrs = glob([
        "cub/**",
        "include/**",
        "libcudacxx/**",
        "thrust/**",
    ]),
    includes = [
        "cub",
        "include",
        "libcudacxx",
        "thrust",
    ],
)

cc_library(
    name = "cutlass",
    hdrs = glob([
        "cutlass/**",
        "cutlass_util/**",
    ]),
    includes = [
        "cutlass",
        "cutlass_util",
    ],
)
