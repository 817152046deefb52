"""The adapter for g++, and for clang when it compiles host code alone."""

load(":adapter.bzl", "AdapterInfo", "plain_object_options", "with_depfile")

visibility(["//rules/private/...", "//tests/starlark"])

def _finish(argv, job):
    # Bazel's C++ toolchains already make the object reproducible.
    return with_depfile(argv + plain_object_options(argv, job), job)

HOST = AdapterInfo(
    name = "host",
    archs = None,
    finish = _finish,
    has_line_tables = lambda _argv: False,
    loses = None,
    programs = lambda argv: ((argv[0],), ""),
)
