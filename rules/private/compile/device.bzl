"""Compiles device-only units: an action for each arch, and one that packs the results as an object."""

load("//rules/private/compile/compilers:nvrtc.bzl", "nvrtc_options")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate", "run_worker")
load(":action.bzl", "compile_unit", "memory_claim", "output_stem")

visibility("private")

DEVICE_ATTRS = GENERATOR_ATTRS | {
    "device_only": attr.bool(),
    "nvrtc": attr.label(doc = "NVRTC's libraries, if it may be used.", allow_files = True, cfg = "exec"),
    "nvrtc_worker": attr.label(executable = True, cfg = "exec"),
    "_aarch64": attr.label(default = "@platforms//cpu:aarch64"),
}

# The NVRTC that the ruleset pins makes code that needs a driver for this version.
_NVRTC_MAJOR = 13

def uses_nvrtc(ctx, adapter, cuda):
    """With clang or another version of CUDA, the toolchain's own compiler makes the same kernels."""
    return bool(ctx.attr.nvrtc) and adapter.name == "nvcc" and cuda.toolkit[0] == _NVRTC_MAJOR

def _with_nvrtc(ctx, shared, unit, all_headers, arch):
    """Returns the files `cubin`, `ptx` and `cost`, in a dict."""
    stem = "{}.{}".format(output_stem(ctx, unit.source), arch)
    outputs = {kind: ctx.actions.declare_file("{}.{}".format(stem, kind)) for kind in ["cubin", "ptx", "cost", "unused"]}
    inputs = {"all_headers": all_headers, "headers": shared.headers, "source": unit.source.file}
    run_worker(
        ctx,
        ctx.executable.nvrtc_worker,
        {name: file.path for name, file in (inputs | outputs).items()} | {
            "description": "{} for sm_{}".format(unit.description, arch),
            "nvrtc": [file.path for file in ctx.files.nvrtc],
            "options": nvrtc_options(unit.argv) + ["-arch=sm_" + arch],
        },
        inputs = depset(inputs.values(), transitive = [unit.command.headers]),
        tools = ctx.files.nvrtc,
        outputs = outputs.values(),
        unused_inputs_list = outputs["unused"],
        resource_set = memory_claim(unit),
        mnemonic = "KernelDeviceCompile",
        progress_message = "Compiling kernel {} for sm_{}".format(unit.source.file.basename, arch),
    )
    return outputs

def compile_device_unit(ctx, shared, unit, *, codes, cuda, identity, all_headers):
    """Declares the actions.

    Args:
        ctx: Of a rule with DEVICE_ATTRS and WRAPPER_ATTRS.
        shared: A SharedInfo.
        unit: A UnitJobInfo.
        codes: What to compile.
        cuda: The CudaSettingsInfo.
        identity: The library's.
        all_headers: A file that lists the headers of the library and of the toolkit, for NVRTC.
            If it is None, the toolchain's compiler is used.

    Returns:
        The object, and the files that say what the compiles cost.
    """
    if all_headers:
        # One pass gives an arch's cubin and its PTX.
        passes = {arch: _with_nvrtc(ctx, shared, unit, all_headers, arch) for arch in {code.arch: None for code in codes}}
        images = [(code, passes[code.arch]["cubin" if code.kind == "sm" else "ptx"]) for code in codes]
        costs = [outputs["cost"] for outputs in passes.values()]
    else:
        compiled = [compile_unit(ctx, shared, unit, unit.adapter.archs.alone(unit.argv, code), code) for code in codes]
        images = [(code, file) for code, (file, _) in zip(codes, compiled)]
        costs = [cost for _, cost in compiled]

    is_arm = ctx.target_platform_has_constraint(ctx.attr._aarch64[platform_common.ConstraintValueInfo])
    return generate(
        ctx,
        "pack",
        ctx.actions.declare_file(output_stem(ctx, unit.source) + ".o"),
        [file for _, file in images] + [cuda.fatbinary],
        cpu = "aarch64" if is_arm else "x86_64",
        description = unit.description,
        fatbinary = cuda.fatbinary.path,
        images = [(code, file.path) for code, file in images],
        library = identity,
        members = unit.source.unit.members,
    ), costs
