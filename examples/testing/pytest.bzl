"""Runs a pytest file as a Bazel test."""

load("@rules_python//python:defs.bzl", "py_test")

def pytest_test(*, name, src = None, deps = [], **kwargs):
    """A py_test of one file.

    Args:
        name: The test.
        src: The file. The default is `<name>.py`.
        deps: What it imports, besides pytest.
        **kwargs: For py_test.
    """
    src = src or name + ".py"
    py_test(
        name = name,
        srcs = [src, "//testing:pytest_main.py"],
        args = ["$(rootpath {})".format(src)],
        main = "//testing:pytest_main.py",
        legacy_create_init = False,
        deps = deps + ["@rules_kernelgen//tools/pypi:pytest"],
        **kwargs
    )
