"""A toolchain for each Python on PATH. `python3` is the default."""

VERSIONS = ["3.{}".format(minor) for minor in range(10, 15)]

_DESCRIBE = "import sys; print('%d.%d' % sys.version_info[:2], sys._base_executable, end='')"

_TOOLCHAIN = """
py_runtime(
    name = "runtime_{version}",
    interpreter_path = "{path}",
    python_version = "PY3",
    stub_shebang = "#!{path}",
)

py_runtime_pair(name = "pair_{version}", py3_runtime = ":runtime_{version}")

toolchain(
    name = "toolchain_{version}",
    target_settings = ["@rules_python//python/config_settings:is_python_{version}"],
    toolchain = ":pair_{version}",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
"""

def _local_pythons_impl(rctx):
    paths = {}
    for command in ["python3"] + ["python" + version for version in VERSIONS]:
        result = rctx.execute([command, "-c", _DESCRIBE])
        if result.return_code == 0:
            paths.setdefault(*result.stdout.split(" ", 1))
    rctx.file("default.bzl", "DEFAULT_VERSION = {}\n".format(repr(paths.keys()[0])))
    rctx.file("BUILD.bazel", "".join(
        ['load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")\n'] +
        [_TOOLCHAIN.format(version = version, path = path) for version, path in paths.items()],
    ))

local_pythons = repository_rule(implementation = _local_pythons_impl, environ = ["PATH"])
