"""The rules of the toolchains, and of the flags that choose one."""

load(":providers.bzl", "CudaToolkitInfo")

bool_flag = rule(implementation = lambda ctx: [], build_setting = config.bool(flag = True))

string_flag = rule(implementation = lambda ctx: [], build_setting = config.string(flag = True))

def _toolkit_impl(ctx):
    major, minor = ctx.attr.version.split(".")
    return [CudaToolkitInfo(fatbinary = ctx.file.fatbinary, path = ctx.attr.path, version_major = int(major), version_minor = int(minor))]

toolkit = rule(implementation = _toolkit_impl, attrs = {"fatbinary": attr.label(allow_single_file = True), "path": attr.string(), "version": attr.string()})

def _toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        all_files = ctx.attr.files.files,
        compiler_executable = ctx.attr.compiler,
        cuda_toolkit = ctx.attr.toolkit,
        toolchain_identifier = ctx.attr.identifier,
    )]

cuda_toolchain = rule(
    implementation = _toolchain_impl,
    attrs = {
        "compiler": attr.string(),
        "files": attr.label(),
        "identifier": attr.string(),
        "toolkit": attr.label(providers = [CudaToolkitInfo]),
    },
)
