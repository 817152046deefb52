"""The kernel_generator macro."""

load("@rules_python//python:defs.bzl", "py_binary")
load("//rules/private/generate:user_generator.bzl", "user_generator")
load("//rules/private/support:attrs.bzl", "attrs_problem", "helper_attrs")
load("//rules/private/support:text.bzl", "check", "is_identifier")

visibility("//rules/...")

def kernel_generator(*, name, src, function = "generate", srcs = [], deps = [], data = [], **kwargs):
    """A Python function from a point to its text, for the `generator` of kernel libraries.

    The function takes a dict with the point's axes and its `symbol`, and returns a string. See
    [generators](templates.md#a-python-function-in-place-of-a-template).

    Args:
        name: The target to give as a `generator`.
        src: The Python file that has the function.
        function: Its name.
        srcs: Further Python files that `src` imports.
        deps: Python libraries that it imports.
        data: Files that it reads.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    label = native.package_relative_label(name)
    check(label, attrs_problem(kwargs))
    check(label, not is_identifier(function) and "function is {}; expected the name of a function of src".format(repr(function)))
    worker = Label("//codegen:generator_worker.py")
    py_binary(
        name = name + ".worker",
        srcs = [worker, src] + [each for each in srcs if each != src],
        data = data,
        legacy_create_init = 0,
        main = worker,
        deps = deps + [Label("//codegen:kernelgen")],
        **helper_attrs(kwargs)
    )
    user_generator(name = name, src = src, srcs = srcs, data = data, deps = deps, function = function, worker = name + ".worker", **kwargs)
