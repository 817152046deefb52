load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(glob(["*/*"]))

cc_library(
    name = "headers",
    hdrs = glob(["csrc/*.h"]),
    includes = ["csrc"],
    visibility = ["//visibility:public"],
)
