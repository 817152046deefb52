load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob([
        "cutlass/**",
        "src/*.cuh",
        "src/*.h",
    ]),
    includes = [
        "cutlass",
        "src",
    ],
)

# What upstream's own generator wrote.
filegroup(
    name = "generated",
    srcs = glob(["src/*.cu"]),
)
