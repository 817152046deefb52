"""A file that changes whenever this machine's compilers may have, so that they are described again.

Only a repository rule can watch a file outside the workspace, and it cannot know which toolchains
a build will use. So it watches the usual compilers, and also starts anew with each Bazel server.
"""

visibility("//")

def _machine_impl(rctx):
    toolkit = rctx.getenv("CUDA_PATH") or "/usr/local/cuda"
    named = [rctx.getenv("CC"), rctx.getenv("CUDA_CLANG_PATH"), toolkit + "/bin/nvcc", toolkit + "/bin/ptxas"]
    for program in named + ["gcc", "g++", "clang", "nvcc"]:
        path = program and (rctx.path(program) if program.startswith("/") else "/" not in program and rctx.which(program))
        if path:
            rctx.watch(path)
    rctx.file("visit", rctx.execute(["date", "+%s.%N"]).stdout)
    rctx.file("BUILD.bazel", 'exports_files(["visit"])\n')

machine = repository_rule(implementation = _machine_impl, local = True)
