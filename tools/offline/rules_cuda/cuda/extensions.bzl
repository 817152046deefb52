"""Makes the repository `cuda`."""

def _toolkit_impl(rctx):
    for folder in ["bin", "include", "lib", "nvvm"]:
        rctx.symlink(rctx.getenv("KERNELGEN_OFFLINE_CUDA") + "/" + folder, folder)
    rctx.symlink(Label(":toolkit.BUILD"), "BUILD.bazel")

_toolkit = repository_rule(implementation = _toolkit_impl)

toolchain = module_extension(implementation = lambda _: _toolkit(name = "cuda"))
