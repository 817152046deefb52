load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_cuda//cuda/private:toolchain.bzl", "cuda_toolchain", "toolkit")  # buildifier: disable=bzl-visibility

package(default_visibility = ["//visibility:public"])

filegroup(
    name = "compiler",
    srcs = glob([
        "bin/**",
        "include/**",
        "nvvm/**",
    ]) + glob(
        [
            "targets/*/include/**",
            "targets/*/nvvm/**",
        ],
        allow_empty = True,
    ),
)

toolkit(
    name = "toolkit",
    fatbinary = "bin/fatbinary",
    path = "%PATH%",
    version = "%VERSION%",
)

[
    (
        cuda_toolchain(
            name = name,
            compiler = compiler,
            files = ":compiler",
            identifier = name,
            toolkit = ":toolkit",
        ),
        toolchain(
            name = name + "_toolchain",
            target_settings = ["@rules_cuda//cuda:compiler_is_" + name],
            toolchain = name,
            toolchain_type = "@rules_cuda//cuda:toolchain_type",
        ),
    )
    for name, compiler in {
        "clang": "%CLANG%",
        "nvcc": "%PATH%/bin/nvcc",
    }.items()
]

[
    cc_library(
        name = name,
        srcs = [library],
        hdrs = glob(["include/**"]),
        includes = ["include"],
        linkopts = [
            "-ldl",
            "-lpthread",
            "-lrt",
        ],
    )
    for name, library in {
        "cuda_runtime": "lib/libcudart.so.%MAJOR%",
        "cuda_runtime_static": "lib/libcudart_static.a",
    }.items()
]
