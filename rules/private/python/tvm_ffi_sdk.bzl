"""Finds apache-tvm-ffi's headers and library inside its Python package, whoever has pinned that."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/support:cc.bzl", "cc_tools", "linker_input", "linking_info")
load("//rules/private/support:text.bzl", "check", "label_text")

visibility("//tools/pypi")

_LIBRARY = "tvm_ffi/lib/libtvm_ffi.so"

def _tvm_ffi_sdk_impl(ctx):
    files = ctx.attr.package[DefaultInfo].default_runfiles.files.to_list()
    libraries = [file for file in files if file.path.endswith("/" + _LIBRARY)]
    check("--@rules_kernelgen//rules:tvm_ffi", len(libraries) != 1 and "{} has {} copies of {}; expected the Python target of one apache-tvm-ffi".format(
        label_text(ctx.attr.package.label),
        len(libraries),
        _LIBRARY,
    ))

    # The package's own path has the version of Python in it. Linking its files to fixed paths means
    # that a change of Python recompiles no binding.
    root = libraries[0].path.removesuffix(_LIBRARY) + "tvm_ffi/"
    links = {}
    for file in libraries + [file for file in files if file.path.startswith(root + "include/")]:
        links[file] = ctx.actions.declare_file("{}/{}".format(ctx.label.name, file.path.removeprefix(root)))
        ctx.actions.symlink(output = links[file], target_file = file)

    # It is only linked against: `import tvm_ffi` loads the copy that is used.
    library = links.pop(libraries[0])
    return [CcInfo(
        compilation_context = cc_common.create_compilation_context(
            headers = depset(links.values()),
            system_includes = depset([library.dirname.removesuffix("lib") + "include"]),
        ),
        linking_context = linking_info([linker_input(ctx, cc_common.create_library_to_link(interface_library = library, **cc_tools(ctx)))]).linking_context,
    )]

tvm_ffi_sdk = rule(
    implementation = _tvm_ffi_sdk_impl,
    attrs = {"package": attr.label(mandatory = True)},
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
