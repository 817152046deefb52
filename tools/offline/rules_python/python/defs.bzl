"""The Python rules."""

load(":builtins.bzl", "BuiltinPyInfo")

PyInfo = BuiltinPyInfo
py_binary = native.py_binary
py_library = native.py_library

def py_test(*, name, precompile = "disabled", **kwargs):
    """Bazel's own py_test, which never precompiles."""
    if precompile != "disabled":
        fail("precompile is {}; the stand-in has only \"disabled\"".format(repr(precompile)))
    native.py_test(name = name, **kwargs)  # buildifier: disable=native-py-test
