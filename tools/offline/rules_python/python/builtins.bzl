"""Another name for Bazel's global, since a file cannot export a global under its own name."""

# buildifier: disable=native-py
BuiltinPyInfo = PyInfo
