"""Makes the repository `cuda`, of the toolkit that bazelw names."""

def _toolkit_impl(rctx):
    root = rctx.path(rctx.getenv("KERNELGEN_OFFLINE_CUDA"))
    targets = root.get_child("targets")
    for folder in ["bin", "nvvm"] + (["targets"] if targets.exists else []):
        rctx.symlink(root.get_child(folder), folder)
    for folder in ["include", "lib"]:
        rctx.symlink((targets.readdir()[0] if targets.exists else root).get_child(folder), folder)
    rctx.watch(root.get_child("bin/nvcc"))
    version = rctx.execute(["bin/nvcc", "--version"]).stdout.partition("release ")[2].partition(",")[0]
    if not version:
        fail("{}/bin/nvcc does not run; KERNELGEN_OFFLINE_CUDA must name a CUDA toolkit".format(root))
    rctx.file("defs.bzl", """\
def if_cuda_toolkit_version_ge(version, if_true, if_false = []):
    return if_true if ({}) >= version else if_false
""".format(version.replace(".", ", ")))
    rctx.template("BUILD.bazel", Label(":toolkit.BUILD"), {
        "%CLANG%": rctx.getenv("CUDA_CLANG_PATH") or str(rctx.which("clang") or "clang"),
        "%MAJOR%": version.partition(".")[0],
        "%PATH%": "external/" + rctx.name,
        "%VERSION%": version,
    })

_toolkit = repository_rule(implementation = _toolkit_impl)

toolchain = module_extension(implementation = lambda _: _toolkit(name = "cuda"))
