"""Looks for what some tests need of this machine, so that Bazel can list the others as skipped."""

visibility("private")

# Importing torch takes seconds, so this only finds it.
_DESCRIBE_PYTHON = """\
import importlib.metadata, importlib.util, json, sys
print(json.dumps({
    "version": "%d.%d" % sys.version_info[:2],
    "sites": [folder for folder in sys.path if folder.endswith("-packages")],
    "jax": importlib.util.find_spec("jax_tvm_ffi") and importlib.metadata.version("jax"),
    "torch": importlib.util.find_spec("torch") and importlib.metadata.version("torch"),
    "transformers": importlib.util.find_spec("transformers") and importlib.metadata.version("transformers"),
}))
"""

# The needs that one command meets, the tests that they unlock, and that command.
_ADVICE = [
    (["torch", "jax", "transformers"], "the ops and our attention under these frameworks", "python3 -m pip install -r tests/frameworks.txt"),
    (["bwrap", "clang", "cuda12", "second_python"], "remote builds and other toolchains", ".ci/run"),
    (["gpu"], "every launch of a kernel", "the same command, on a machine with a GPU and torch"),
]

def _skipped(found):
    lines = ["Not tested by //tests/... on this machine:"]
    for needs, tests, command in _ADVICE:
        missing = [need for need in needs if not found[need]]
        if missing:
            lines += ["  For lack of {}: {}.".format(", ".join(missing), tests), "    To add them: " + command]
    return "\n".join(lines + ["  For their length: pip, Triton and the examples.", "    To add them: ./bazelw test //tests:slow", ""])

def _succeeds(rctx, *command):
    return rctx.which(command[0]) != None and rctx.execute(command).return_code == 0

def _has_gpu(rctx, torch):
    """A build of torch without CUDA hides the GPU from the tests."""
    return _succeeds(rctx, "nvidia-smi", "--list-gpus") and (
        not torch or
        _succeeds(rctx, "python3", "-c", "import torch; assert torch.cuda.is_available()")
    )

def _machine_impl(rctx):
    described = rctx.execute(["python3", "-c", _DESCRIBE_PYTHON])
    if described.return_code:
        fail("could not run the python3 on PATH:\n" + described.stderr)
    python = json.decode(described.stdout)
    for site in python["sites"]:
        for file in ["torch/version.py", "jax/version.py", "jax_tvm_ffi/__init__.py", "transformers/__init__.py"]:
            rctx.watch(site + "/" + file)
    versions = [
        version
        for version in ["3.{}".format(minor) for minor in range(10, 15)]
        if version == python["version"] or _succeeds(rctx, "python" + version, "-V")
    ]
    found = {
        "bwrap": rctx.which("bwrap") != None,
        "clang": rctx.which("clang") != None,
        "cuda12": bool(rctx.getenv("KERNELGEN_TEST_CUDA12")),
        "gpu": _has_gpu(rctx, python["torch"]),
        "jax": python["jax"] != None,
        "second_python": len(versions) > 1,
        "torch": python["torch"] != None,
        "transformers": python["transformers"] != None,
    }
    rctx.file("BUILD.bazel", 'exports_files(["skipped.txt"])\n')
    rctx.file("skipped.txt", _skipped(found))
    rctx.file("found.bzl", "FOUND = {}\nPYTHON = {}\n".format(repr(found), repr(python)))

machine = repository_rule(
    doc = """Writes `found.bzl`, and `skipped.txt`, which bazelw shows after the tests.

In the first, `FOUND` says whether each need of `pytest_test` is met. `PYTHON` has the `version` of the
python3 on PATH, its package folders as `sites`, and the versions of its `torch`, `jax` and
`transformers`.
""",
    implementation = _machine_impl,
    environ = ["PATH"],
    local = True,
)
