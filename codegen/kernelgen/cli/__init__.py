"""The `kernelgen` command: the generator for builds without Bazel."""
