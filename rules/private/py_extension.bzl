"""The py_extension macro."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_python//python:defs.bzl", "py_library")
load("//rules/private/python:loader.bzl", "EXPORTS", "loader")
load("//rules/private/support:attrs.bzl", "helper_attrs", "only", "select_problem")
load("//rules/private/support:text.bzl", "check", "is_identifier", "label_text")
load(":link_targets.bzl", "link_targets")

visibility("//rules/...")

# These mean what they do on a cc_library of `srcs`.
_CC_ATTRS = [
    "additional_compiler_inputs",
    "additional_linker_inputs",
    "cxxopts",
    "defines",
    "hdrs",
    "implementation_deps",
    "includes",
    "linkopts",
    "local_defines",
    "textual_hdrs",
]

def py_extension(*, name, srcs, deps = [], copts = [], module = None, py_deps = [], imports = ["."], data = [], **kwargs):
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
        data: Files that the module needs when it runs.
        **kwargs: Common attributes, such as `visibility` and `tags`, and these of a `cc_library`
            of `srcs`: `hdrs`, `textual_hdrs`, `includes`, `defines`, `local_defines`, `cxxopts`,
            `linkopts`, `implementation_deps`, `additional_compiler_inputs` and
            `additional_linker_inputs`.
    """
    label = native.package_relative_label(name)
    check(label, select_problem("write one path for all configurations", module = module))
    module = module or name
    if not is_identifier(module.rpartition("/")[2]):
        check(label, "{} cannot be imported; set module to a path that ends in an identifier".format(repr(module)))
    binding = only(kwargs, _CC_ATTRS + ["toolchains"])
    kwargs = {attribute: value for attribute, value in kwargs.items() if attribute not in _CC_ATTRS}
    helper = helper_attrs(kwargs)

    # Python would take `<module>.so` for a CPython extension, and try it before `<module>.py`.
    library = module + ".ffi.so"
    cc_library(
        name = name + ".binding",
        srcs = srcs,
        copts = ["-std=c++17"] + copts + binding.pop("cxxopts", []),
        deps = deps + [Label("//tools/pypi:tvm_ffi_sdk")],
        alwayslink = True,
        linkstatic = True,
        **(helper | binding)
    )
    link_targets(name = name + ".link", public_name = name, deps = [name + ".binding"], common = kwargs)
    cc_binary(
        name = library,
        additional_linker_inputs = [EXPORTS],
        linkopts = ["-Wl,-z,defs", "-Wl,--version-script=$(location {})".format(EXPORTS)],
        linkshared = True,
        deps = [name + ".link"],
        **helper
    )
    loader(
        name = name + ".loader",
        out = module + ".py",
        substitutions = {"%LABEL%": label_text(label), "%LIBRARY%": library.rpartition("/")[2]},
        **helper
    )
    py_library(
        name = name,
        srcs = [module + ".py"],
        data = data + [library],
        imports = imports,
        deps = py_deps + [Label("//tools/pypi:tvm_ffi")],
        **kwargs
    )
