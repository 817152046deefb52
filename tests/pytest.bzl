"""Runs pytest files as Bazel tests."""

load("@rules_python//python:defs.bzl", "py_test")
load("@test_machine//:found.bzl", "FOUND", "PYTHON")

visibility("//tests/...")

_SKIPPED = ["@platforms//:incompatible"]

def _frameworks(needs):
    return [need for need in needs if need in ["jax", "torch", "transformers"]]

def _compatibility(name, needs):
    for need in needs:
        if need not in FOUND:
            fail("{} needs {}; the valid choices are: {}".format(name, repr(need), ", ".join(FOUND)))
    if not all([FOUND[need] for need in needs]):
        return _SKIPPED
    if not _frameworks(needs):
        return []

    # A framework imports only in the version of Python that it was installed for.
    return select({
        "@rules_python//python/config_settings:is_python_" + PYTHON["version"]: [],
        "//conditions:default": _SKIPPED,
    })

def pytest_test(*, name, srcs, args = [], deps = [], env = {}, needs = [], tags = [], **kwargs):
    """A py_test that runs the `test_*.py` among `srcs`. It fails if no case runs.

    Args:
        name: The test.
        srcs: Test files, and the helpers and conftest.py beside them.
        args: Options for pytest.
        deps: What they import, besides pytest, torch and JAX.
        env: For py_test.
        needs: What the machine must have, or Bazel skips the test: "torch", "transformers", or "jax" with
            jax-tvm-ffi, in the python3 on PATH, a "gpu", "bwrap", "clang" or a "second_python" on PATH, or "cuda12", a toolkit that
            KERNELGEN_TEST_CUDA12 names. Such a test always runs locally.
        tags: For py_test.
        **kwargs: For py_test.
    """
    for framework in _frameworks(needs):
        # The version is here so that a result is not reused with another.
        env = env | {"KERNELGEN_TEST_SITES": ":".join(PYTHON["sites"]), "KERNELGEN_TEST_" + framework.upper(): PYTHON[framework] or ""}
    py_test(
        name = name,
        srcs = srcs + ["//tests:pytest_main.py"],
        args = args + ["$(rootpath {})".format(src) for src in srcs if src.startswith("test_")],
        env = env,
        main = "//tests:pytest_main.py",
        legacy_create_init = False,
        # Tests with different tags share files, and would each declare the same .pyc.
        precompile = "disabled",
        tags = tags + (["local"] if needs and "local" not in tags else []),
        target_compatible_with = _compatibility(name, needs),
        deps = deps + ["//tools/pypi:pytest"],
        **kwargs
    )
