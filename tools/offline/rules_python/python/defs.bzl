"""The Python rules."""

load(":builtins.bzl", "BuiltinPyInfo")

PyInfo = BuiltinPyInfo
py_binary = native.py_binary
py_library = native.py_library
py_test = native.py_test
