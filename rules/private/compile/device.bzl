"""Compiles device-only units: an action for each arch, and one that packs the results as an object."""

load("//rules/private/compile/compilers:nvcc.bzl", "fatbinary_options")
load("//rules/private/compile/compilers:nvrtc.bzl", "nvrtc_options", "nvrtc_search")
load("//rules/private/support:cc.bzl", "assembler_of")
load("//rules/private/support:generator.bzl", "generate", "run_worker")
load(":action.bzl", "compile_unit")
load(":allocator.bzl", "HUGE_PAGES")
load(":job.bzl", "describe", "output_stem")
load(":scan.bzl", "scan")

visibility("private")

DEVICE_ATTRS = {
    "device_only": attr.bool(),
    "nvrtc": attr.label(doc = "NVRTC's libraries, if it may be used.", allow_files = True, cfg = "exec"),
    "nvrtc_worker": attr.label(executable = True, cfg = "exec"),
}

# Each NVRTC that the ruleset pins makes code that needs a driver for this version.
_NVRTC_MAJOR = 13

def uses_nvrtc(ctx, adapter, cuda, argv):
    """With clang, another version of CUDA or an option that NVRTC lacks, the toolchain's own compiler makes the same kernels."""
    return bool(ctx.attr.nvrtc) and adapter.name == "nvcc" and cuda.toolkit[0] == _NVRTC_MAJOR and nvrtc_options(argv) != None

def _scan_request(job, _source, all_headers):
    return {
        "all_headers": all_headers.path,
        "options": nvrtc_options(job.argv),
        "search": nvrtc_search(job.search),
    }

def _nvrtc_message(task):
    files = task.outputs | {"bundle": task.bundle, "source": task.source.file}
    return json.encode({name: file.path for name, file in files.items()} | {
        "description": "{} for sm_{}".format(describe(task.job, task.source), task.arch),
        "nvrtc": [file.path for file in task.libraries],
        "options": nvrtc_options(task.job.argv) + ["-arch=sm_" + task.arch],
    })

def _with_nvrtc(ctx, job, source, claim, device, bundle, arch):
    """Returns the files `cubin`, `ptx`, `cost` and perhaps `rejection`, in a dict."""
    stem = "{}.{}.".format(output_stem(job, source), arch)
    outputs = {kind: ctx.actions.declare_file(stem + kind) for kind in ["cubin", "ptx", "cost"] + (["rejection"] if job.shared.may_fail else [])}
    run_worker(
        ctx,
        device.worker,
        struct(arch = arch, bundle = bundle, job = job, libraries = device.libraries, outputs = outputs, source = source),
        encode = _nvrtc_message,
        env = HUGE_PAGES,
        inputs = [source.file, bundle],
        tools = device.libraries,
        outputs = outputs.values(),
        resource_set = claim,
        mnemonic = "KernelDeviceCompile",
        progress_message = "Compiling kernel {} for sm_{}".format(source.file.basename, arch),
    )
    return outputs

def device_job(ctx, sources, cc, cuda, all_headers):
    """Collects what `compile_device_unit` needs of a library.

    Args:
        ctx: Of a rule with DEVICE_ATTRS.
        sources: The library's KernelSourcesInfo.
        cc: The result of `cc_tools`.
        cuda: The CudaSettingsInfo.
        all_headers: For NVRTC, the `files` of the library's and the toolkit's headers, and their
            `listing`. If it is None, the toolchain's compiler is used.

    Returns:
        A struct.
    """
    return struct(
        all_headers = all_headers,
        assembler = assembler_of(cc),
        fatbinary = cuda.fatbinary,
        identity = sources.identity,
        libraries = ctx.files.nvrtc,
        siblings = sources.interface.siblings,
        worker = all_headers and ctx.attr.nvrtc_worker[DefaultInfo].files_to_run,
    )

def compile_device_unit(ctx, job, source, claim, device, codes):
    """Declares the actions.

    Args:
        ctx: Of a rule with GENERATOR_ATTRS.
        job: A RecipeJobInfo without arch options.
        source: The unit's SourceInfo.
        claim: The result of `memory_claim`.
        device: The result of `device_job`.
        codes: What to compile.

    Returns:
        The object, and the `costs` and `rejections` of an ObjectInfo.
    """
    stem, all_headers, assembler = output_stem(job, source), device.all_headers, device.assembler
    if all_headers:
        # One pass gives an arch's cubin and its PTX.
        bundle = scan(ctx, job, source, stem, _scan_request, all_headers.listing, depset([all_headers.listing], transitive = [all_headers.files]))
        passes = {arch: _with_nvrtc(ctx, job, source, claim, device, bundle, arch) for arch in {code.arch: None for code in codes}}
        images = [(code, passes[code.arch]["cubin" if code.kind == "sm" else "ptx"]) for code in codes]
        costs = [outputs["cost"] for outputs in passes.values()]
        rejections = [outputs["rejection"] for outputs in passes.values() if "rejection" in outputs]
    else:
        compiled = [compile_unit(ctx, job, source, claim, code) for code in codes]
        images = [(code, file) for code, (file, _, _, _) in zip(codes, compiled)]
        costs = [cost for _, own, _, _ in compiled for cost in own]
        rejections = [file for _, _, own, _ in compiled for file in own]

    return generate(
        ctx,
        "pack",
        ctx.actions.declare_file(stem + ".o"),
        depset([file for _, file in images] + rejections + [device.fatbinary], transitive = [assembler.files]),
        assembler = {"argv": assembler.argv, "env": assembler.env},
        description = describe(job, source),
        fatbinary = device.fatbinary.path,
        fatbinary_options = fatbinary_options(job.argv),
        images = [(code, file.path) for code, file in images],
        library = device.identity,
        members = source.unit.members,
        rejections = [file.path for file in rejections],
        siblings = device.siblings,
    ), costs, rejections
