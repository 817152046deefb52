"""The rule behind kernel_wheel."""

load("@rules_python//python:defs.bzl", "PyInfo")
load("//rules/private/support:text.bzl", "check", "label_text")

visibility(["//rules/private", "//tests/starlark"])

def wheel_path(path, roots, paths):
    """Where a file goes in the wheel: its path from the folder that Python imports it from.

    Args:
        path: Of the file, from the runfiles' root.
        roots: The folders on Python's path.
        paths: All the files, as the keys of a dict.

    Returns:
        The path from the deepest of those folders that is not itself a package.
    """
    holders = [root for root in roots if path.startswith(root + "/") and root + "/__init__.py" not in paths]
    return path[len(max(holders, key = len)) + 1:] if holders else path.partition("/")[2]

def _runfiles_path(ctx, file):
    return file.short_path[3:] if file.short_path.startswith("../") else ctx.workspace_name + "/" + file.short_path

def _is_linked_library(file):
    return file.short_path.startswith("_solib_") or "/_solib_" in file.short_path

def _contents(ctx, label):
    """Returns the File for each path in the wheel, and the shared libraries that those may need."""
    repositories = {dep.label.repo_name: None for dep in ctx.attr.deps}
    required = {file: None for file in ctx.attr._tvm_ffi[DefaultInfo].default_runfiles.files.to_list()}
    runfiles = ctx.runfiles().merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])
    files = depset(transitive = [runfiles.files] + [dep[PyInfo].transitive_sources for dep in ctx.attr.deps]).to_list()

    # auditwheel copies the libraries that are linked, and gives them names of their own.
    libraries = [file for file in files if _is_linked_library(file)]
    linked = {file.basename: None for file in libraries}
    own = {
        _runfiles_path(ctx, file): file
        for file in files
        if file.owner.repo_name in repositories and file not in required and file.basename not in linked
    }
    roots = [root.removesuffix("/") for root in depset(transitive = [dep[PyInfo].imports for dep in ctx.attr.deps]).to_list()]
    contents = {}
    for path, file in own.items():
        other = contents.setdefault(wheel_path(path, roots, own), file)
        check(label, other != file and "{} and {} would have the same path in the wheel".format(other.short_path, file.short_path))
    return contents, libraries

def _pack(ctx, output, inputs, **request):
    args = ctx.actions.args().use_param_file("%s", use_always = True).set_param_file_format("multiline")
    ctx.actions.run(
        executable = ctx.executable._packer,
        arguments = [args.add(json.encode(request | {"label": label_text(ctx.label), "output": output.path, "patchelf": ctx.file._patchelf.path}))],
        inputs = inputs,
        tools = [ctx.file._patchelf],
        outputs = [output],
        mnemonic = "KernelWheel",
        progress_message = "Packing %{output}",
        toolchain = None,
        use_default_shell_env = True,
    )
    return output

def _wheel_impl(ctx):
    label = label_text(ctx.label)
    contents, libraries = _contents(ctx, label)
    description = ctx.file.description_file

    # The platform's tag is in the file's name, and is known only once auditwheel has run.
    folder = _pack(
        ctx,
        ctx.actions.declare_directory(ctx.label.name),
        contents.values() + libraries + ctx.files.license_files + ctx.files.description_file,
        description_file = description and description.path,
        external_libraries = ctx.attr.external_libraries,
        files = {name: file.path for name, file in contents.items()},
        libraries = [file.path for file in libraries],
        license_files = [file.path for file in ctx.files.license_files],
        manylinux = ctx.attr.manylinux,
        metadata = json.decode(ctx.attr.metadata),
        version = ctx.expand_make_variables("version", ctx.attr.version, {}),
    )
    return [DefaultInfo(files = depset([folder]))]

wheel = rule(
    implementation = _wheel_impl,
    attrs = {
        "deps": attr.label_list(providers = [PyInfo], allow_empty = False),
        "description_file": attr.label(allow_single_file = True),
        "external_libraries": attr.string_list(),
        "license_files": attr.label_list(allow_files = True),
        "manylinux": attr.string(),
        "metadata": attr.string(doc = "As JSON, the other arguments of kernel_wheel."),
        "version": attr.string(),
        "_packer": attr.label(default = "//codegen:pack_wheel", executable = True, cfg = "exec"),
        "_patchelf": attr.label(default = "@kernelgen_pypi//:patchelf", allow_single_file = True, cfg = "exec"),
        "_tvm_ffi": attr.label(default = "//tools/pypi:tvm_ffi"),
    },
)
