"""Compiles Triton points: an action for each arch, and one that packs the results as an object."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("@rules_python//python:defs.bzl", "PyInfo")
load("//rules/private:providers.bzl", "KernelObjectsInfo", "KernelSourcesInfo", "KindInfo", "ObjectInfo")
load("//rules/private/declare:archs.bzl", "archs_problem", "best_code", "coverage", "declared_codes", "gpu_of", "wanted_gpus")
load("//rules/private/declare:toolkits.bzl", "buildable_codes")
load("//rules/private/declare:triton.bzl", "own_archs", "triton_archs_problem")
load("//rules/private/support:cc.bzl", "assembler_of", "cc_tools")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "run_worker")
load("//rules/private/support:line_info.bzl", "LINE_INFO_ATTRS", "wants_line_info")
load("//rules/private/support:python_files.bzl", "python_files")
load("//rules/private/support:text.bzl", "check", "distinct", "point_text")
load(":action.bzl", "memory_claim")
load(":cuda_settings.bzl", "CudaSettingsInfo")
load(":empty.bzl", "check_not_empty")
load(":kit_part.bzl", "triton_part")

visibility("//rules/private")

def _python_files(ctx):
    """Returns the files that the kernel's may import, and one that describes them as a Sources."""
    python = python_files(ctx)
    listing = ctx.actions.declare_file(ctx.label.name + ".python.json")
    ctx.actions.write(listing, json.encode({
        "files": {path: file.path for path, file in python.files.items()},
        "host_modules": ctx.attr.host_modules,
        "host_values": json.decode(ctx.attr.host_values),
        "roots": python.roots,
        "src": python.src,
    }))
    return depset(python.files.values()), listing

def _kind(label, job, cuda, archs):
    check(label, archs_problem(archs, None) or triton_archs_problem(archs))
    wanted = archs or [str(gpu) for code in cuda.requested for gpu in wanted_gpus(code)] or ["80"]
    check(label, triton_archs_problem(wanted))
    codes, problem = buildable_codes(own_archs(wanted), None, cuda.requested, cuda.toolkit)
    check(label, problem)
    return KindInfo(
        argv = [],
        codes = codes,
        compiler = "triton",
        declared = declared_codes(own_archs(archs), None),
        detail = struct(ranges = [(first, last, best_code(codes, first).arch) for first, last, _ in coverage(codes)] if codes else []),
        job = job if codes else None,
    )

def _describe(job, source):
    return "{} ({})".format(job.identity.label, point_text(source.unit.members[0]))

def _compile_message(task):
    files = task.outputs | {"recipe": task.source.file, "sources": task.job.listing}
    return json.encode({name: file.path for name, file in files.items()} | {
        "description": "{} for sm_{}".format(_describe(task.job, task.source), task.arch),
        "gpu": gpu_of(task.arch),
        "line_info": task.job.line_info,
    })

def _pack_message(task):
    job = task.job
    return json.encode({"command": "triton_pack", "output": task.output.path, "request": {
        "assembler": {"argv": job.assembler.argv, "env": job.assembler.env},
        "codes": task.kind.codes,
        "compiled": [(arch, outputs["compiled"].path) for arch, outputs in task.passes.items()],
        "description": _describe(job, task.source),
        "fatbinary": job.fatbinary.path,
        "fatbinary_options": [],
        "library": job.identity,
        "params": task.source.unit.members[0],
        "ranges": task.kind.detail.ranges,
        "rejections": [outputs["rejection"].path for outputs in task.passes.values() if "rejection" in outputs],
    }})

def _object(ctx, kind, source):
    job = kind.job
    stem = "{}/{}".format(job.folder, source.file.basename.rpartition(".")[0])
    endings = ["compiled", "cost"] + (["rejection"] if job.may_fail else [])
    passes = {arch: {ending: ctx.actions.declare_file(".".join([stem, arch, ending])) for ending in endings} for arch in distinct([code.arch for code in kind.codes])}
    for arch, outputs in passes.items():
        run_worker(
            ctx,
            job.worker,
            struct(arch = arch, job = job, outputs = outputs, source = source),
            encode = _compile_message,
            env = {"PYTHONHASHSEED": "0"},
            inputs = depset([source.file, job.listing], transitive = [job.files]),
            outputs = outputs.values(),
            resource_set = memory_claim(source.unit.claims[0] or job.memory_mb),
            mnemonic = "KernelTritonCompile",
            progress_message = "Compiling kernel {} for sm_{}".format(stem.rpartition("/")[2], arch),
        )
    compiled, costs, rejections = [[each[ending] for each in passes.values() if ending in each] for ending in ["compiled", "cost", "rejection"]]
    output = ctx.actions.declare_file(stem + ".o")
    run_worker(
        ctx,
        ctx.executable._generator,
        struct(job = job, kind = kind, output = output, passes = passes, source = source),
        encode = _pack_message,
        inputs = depset(compiled + rejections + [job.fatbinary], transitive = [job.assembler.files]),
        outputs = [output],
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
    )
    return ObjectInfo(costs = costs, device_link = None, file = output, kind = kind, rejections = rejections, source = source, task = None)

def _triton_objects_impl(ctx):
    sources, cuda = ctx.attr.sources[KernelSourcesInfo], ctx.attr._cuda[CudaSettingsInfo]
    label = sources.identity.label
    check(label, not cuda.fatbinary and "it needs a rules_cuda toolchain, whose runtime launches its points")
    files, listing = _python_files(ctx)
    job = struct(
        assembler = assembler_of(cc_tools(ctx)),
        fatbinary = cuda.fatbinary,
        files = files,
        folder = ctx.label.name,
        identity = sources.identity,
        line_info = wants_line_info(ctx),
        listing = listing,
        may_fail = ctx.attr.may_fail,
        memory_mb = ctx.attr.memory_mb,
        worker = ctx.attr._worker[DefaultInfo].files_to_run,
    )
    archs = [tuple(ctx.attr.archs if source.unit.archs == None else source.unit.archs) for source in sources.sources]
    kinds = {each: _kind(label, job, cuda, list(each)) for each in distinct(archs)}
    check_not_empty(label, kinds.values(), cuda, ctx.attr.optional)
    return [
        KernelObjectsInfo(
            compile = _object,
            headers = depset(),
            kinds = [kinds[each] for each in archs],
            kit_part = triton_part(ctx, sources, job),
            may_fail = ctx.attr.may_fail,
            optional = ctx.attr.optional,
            requested_archs = [code.name for code in cuda.requested],
            sources = sources,
        ),
        CcInfo(),
    ]

triton_objects = rule(
    implementation = _triton_objects_impl,
    attrs = GENERATOR_ATTRS | LINE_INFO_ATTRS | {
        "archs": attr.string_list(),
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(providers = [PyInfo], cfg = "exec"),
        "host_modules": attr.string_list(),
        "host_values": attr.string(doc = "As JSON."),
        "may_fail": attr.bool(),
        "memory_mb": attr.int(),
        "optional": attr.bool(),
        "sources": attr.label(providers = [KernelSourcesInfo]),
        "src": attr.label(allow_single_file = [".py"], mandatory = True),
        "srcs": attr.label_list(allow_files = [".py"]),
        "_cuda": attr.label(default = ":cuda_settings", providers = [CudaSettingsInfo]),
        "_worker": attr.label(default = "//codegen:triton_worker", executable = True, cfg = "exec"),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
