"""Runs pytest files as Bazel tests."""

load("@rules_python//python:defs.bzl", "py_test")

visibility("//tests/...")

def pytest_test(*, name, srcs, deps = [], **kwargs):
    """A py_test that runs the `test_*.py` among `srcs`.

    Args:
        name: The test.
        srcs: Test files, and the helpers and conftest.py beside them.
        deps: What they import, besides pytest.
        **kwargs: For py_test.
    """
    py_test(
        name = name,
        srcs = srcs + ["//tests:pytest_main.py"],
        args = ["$(rootpath {})".format(src) for src in srcs if src.startswith("test_")],
        main = "//tests:pytest_main.py",
        legacy_create_init = False,
        deps = deps + ["//tools/pypi:pytest"],
        **kwargs
    )
