load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob([
        "cutlass/**",
        "include/**",
    ]),
    includes = [
        "cutlass",
        "include",
    ],
)

# What upstream's own generator wrote.
filegroup(
    name = "generated",
    srcs = glob(["quantize/*_sm100.cu"]),
)
