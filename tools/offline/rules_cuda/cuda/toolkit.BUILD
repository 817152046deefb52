load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(["bin/nvcc"])

filegroup(
    name = "compiler",
    srcs = glob([
        "bin/**",
        "nvvm/**",
    ]),
)

[
    cc_library(
        name = name,
        srcs = [library],
        hdrs = glob(["include/**"]),
        includes = [
            "include",
            "include/cccl",
        ],
        linkopts = [
            "-ldl",
            "-lpthread",
            "-lrt",
        ],
    )
    for name, library in {
        "cuda_runtime": "lib/libcudart.so.13",
        "cuda_runtime_static": "lib/libcudart_static.a",
    }.items()
]
