"""The py_extension macro."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_python//python:defs.bzl", "py_library")
load("//rules/private/link:link.bzl", "helper_attrs", "kernel_link")
load("//rules/private/support:text.bzl", "check", "is_identifier", "label_text")

visibility("//rules/...")

_EXPORTS = Label(":exports.lds")

def _loader_impl(ctx):
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = ctx.outputs.out,
        substitutions = ctx.attr.substitutions,
    )

_loader = rule(
    implementation = _loader_impl,
    attrs = {
        "out": attr.output(),
        "substitutions": attr.string_dict(),
        "_template": attr.label(default = ":loader.py.in", allow_single_file = True),
    },
)

def py_extension(*, name, srcs, deps = [], copts = [], module = None, py_deps = [], imports = ["."], **kwargs):
    """A Python module over kernel libraries, for the `deps` of Python targets.

    The module has each function that `srcs` export with apache-tvm-ffi's
    `TVM_FFI_DLL_EXPORT_TYPED_FUNC`. These take DLPack tensors without a copy, and their C++
    exceptions become Python's. It has a library's `.select`, `.report` and so on, over all the
    kernel libraries in or below `deps`.

    Args:
        name: A `py_library`.
        srcs: C++ sources and headers of the binding. They are compiled as C++17.
        deps: Kernel libraries and other C++ targets.
        copts: Options for compiling `srcs`.
        module: The module's path from this package, without `.py`. The default is `name`.
        py_deps: Python targets that come with the module, such as the package around it.
        imports: Folders to put on Python's path, relative to this package.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    label = native.package_relative_label(name)
    module = module or name
    if not is_identifier(module.rpartition("/")[2]):
        check(label, "{} cannot be imported; set module to a path that ends in an identifier".format(repr(module)))
    helper = helper_attrs(kwargs)

    # Python would take `<module>.so` for a CPython extension, and try it before `<module>.py`.
    library = module + ".ffi.so"
    cc_library(
        name = name + ".binding",
        srcs = srcs,
        copts = ["-std=c++17"] + copts,
        deps = deps + [Label("//tools/pypi:tvm_ffi_sdk")],
        alwayslink = True,
        linkstatic = True,
        **helper
    )
    kernel_link(name = name + ".link", public_name = name, deps = [name + ".binding"], common = kwargs)
    cc_binary(
        name = library,
        additional_linker_inputs = [_EXPORTS],
        linkopts = ["-Wl,-z,defs", "-Wl,--version-script=$(location {})".format(_EXPORTS)],
        linkshared = True,
        deps = [name + ".link"],
        **helper
    )
    _loader(
        name = name + ".loader",
        out = module + ".py",
        substitutions = {"%LABEL%": label_text(label), "%LIBRARY%": library.rpartition("/")[2]},
        **helper
    )
    py_library(
        name = name,
        srcs = [module + ".py"],
        data = [library],
        imports = imports,
        deps = py_deps + [Label("//tools/pypi:tvm_ffi")],
        **kwargs
    )
