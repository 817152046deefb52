"""Other names for Bazel's globals, since a file cannot export a global under its own name."""

# buildifier: disable=native-cc-common
builtin_cc_common = cc_common

# buildifier: disable=native-cc-info
BuiltinCcInfo = CcInfo
