"""The command lines of rules_cuda 0.3.0, word for word but for its paths.

tests/e2e/test_command_lines.py holds both profiles to the same words.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

_NVCC_MODES = {
    "dbg": ["-O0", "-g"],
    "fastbuild": ["-O0", "-Xcompiler", "-g1"],
    "opt": "-Xcompiler -g0 -O2 -DNDEBUG -Xcompiler -ffunction-sections -Xcompiler -fdata-sections --dopt on".split(" "),
}

_CLANG_ALWAYS = [
    "-U_FORTIFY_SOURCE",
    "-fstack-protector",
    "-Wall",
    "-Wthread-safety",
    "-Wself-assign",
    "-Wunused-but-set-parameter",
    "-Wno-free-nonheap-object",
    "-fcolor-diagnostics",
    "-fno-omit-frame-pointer",
]

_CLANG_MODES = {
    "dbg": ["-g"],
    "fastbuild": [],
    "opt": ["-g0", "-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
}

def _each(option, values):
    return [word for value in values for word in [option, value]]

def toolchain_flags(toolchain, features):
    """What the C++ toolchain passes to its compiler, apart from files and the standard."""
    words = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(cc_toolchain = toolchain, feature_configuration = features),
    )
    return [word for word in words if word != "-c" and not word.startswith(("-std=", "--sysroot="))]

def _gencodes(job):
    return _each("-gencode", [
        "arch=compute_{},code={}_{}".format(spec.stage1_arch, "sm" if target.gpu else "lto" if target.lto else "compute", target.arch)
        for spec in job.arch_specs
        for target in spec.stage2_archs
    ])

def _nvcc_last(job, output):
    seed = ["--frandom-seed=" + output.path] if job.version >= (12, 9) else []
    return ["-o", output.path, "--expt-relaxed-constexpr", "--extended-lambda"] + seed

def nvcc_compile(ctx, job, source, output, pic):
    return (
        ["-x", "cu"] + _gencodes(job) + (["-rdc=true"] if ctx.attr.rdc else []) +
        (["-Xcompiler", "-fPIC"] if pic else []) + ["-ccbin", job.host_compiler] +
        _each("-I", job.quote_includes + job.includes) + _each("-isystem", job.system_includes) +
        _NVCC_MODES[ctx.var["COMPILATION_MODE"]] + ["-D" + define for define in job.defines + job.host_defines] +
        ctx.attr.copts + _each("-Xcompiler", ctx.attr.host_copts + job.toolchain_flags) +
        _each("-Xptxas", ctx.attr.ptxasopts) + ["-c", source.path] + _nvcc_last(job, output)
    )

def nvcc_device_link(ctx, job, output, pic):
    return (
        ["-dlink"] + _gencodes(job) + (["-Xcompiler", "-fPIC"] if pic else []) + ["-ccbin", job.host_compiler] +
        _each("-Xcompiler", ctx.attr.host_copts + job.toolchain_flags) + _nvcc_last(job, output)
    )

def clang_compile(ctx, job, source, output, pic):
    return (
        ["-x", "cu"] + ["--cuda-gpu-arch=sm_" + target.arch for spec in job.arch_specs for target in spec.stage2_archs] +
        (["-fcuda-rdc"] if ctx.attr.rdc else []) + ["--cuda-path=" + job.toolkit, "--no-offload-new-driver", "-frandom-seed=" + output.path] +
        ["-D" + define for define in job.defines] + _each("-iquote", job.quote_includes) +
        ["-I" + folder for folder in job.includes] + _each("-isystem", job.system_includes) +
        _CLANG_ALWAYS + _CLANG_MODES[ctx.var["COMPILATION_MODE"]] + ctx.attr.copts + ctx.attr.host_copts +
        [flag for flag in job.toolchain_flags if flag != "-fno-canonical-system-headers"] +
        _each("-Xcuda-ptxas", ctx.attr.ptxasopts) + ["-c", source.path, "-o", output.path] + (["-fPIC"] if pic else [])
    )
