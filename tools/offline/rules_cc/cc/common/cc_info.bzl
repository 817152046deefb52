"""The provider of C++ libraries."""

load(":builtins.bzl", "BuiltinCcInfo")

CcInfo = BuiltinCcInfo
