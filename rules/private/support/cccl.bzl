"""Lets plain C++ include CCCL's headers, such as <cuda/std/cstdint>, as a dispatcher's signature may.

CUDA 13 keeps them in the subfolder `cccl`. nvcc looks there by itself, but rules_cuda's runtime does
not put it on the search path of other compilers.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("//rules/...")

_LANDMARK = "/cccl/cuda/std/version"

def _cccl_search_path_impl(ctx):
    headers = ctx.attr.runtime[CcInfo].compilation_context.headers.to_list()
    folders = [file.path.removesuffix(_LANDMARK) + "/cccl" for file in headers if file.path.endswith(_LANDMARK)]
    return [CcInfo(compilation_context = cc_common.create_compilation_context(system_includes = depset(folders)))]

cccl_search_path = rule(
    doc = "Provides the folder of CCCL's headers, if the toolkit has one apart from its other headers.",
    attrs = {"runtime": attr.label(doc = "The CUDA runtime, which has the headers.", providers = [CcInfo])},
    implementation = _cccl_search_path_impl,
    provides = [CcInfo],
)
