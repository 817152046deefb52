"""Packs what compiles a library's points at run time. It runs only for an extension with `compile_missing`."""

load("//rules/private/compile/compilers:nvrtc.bzl", "nvrtc_options", "nvrtc_search")
load("//rules/private/declare:archs.bzl", "best_code", "coverage")
load("//rules/private/declare:points.bzl", "point_spellings")
load("//rules/private/support:generator.bzl", "run_worker")

visibility("private")

def _message(task):
    sources = task.sources
    request = task.request(task.detail) | {
        "library": sources.identity,
        "may_fail": task.may_fail,
        "open_axes": sources.open_axes,
        "points": sources.points,
    }
    return json.encode({"command": "kit_part", "output": task.output.path, "request": request})

def _part(ctx, sources, compiler, worker, request, detail, **kwargs):
    output = ctx.actions.declare_file(ctx.label.name + ".kit_part")
    run_worker(
        ctx,
        worker,
        struct(detail = detail, may_fail = ctx.attr.may_fail, output = output, request = request, sources = sources),
        encode = _message,
        outputs = [output],
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
        **kwargs
    )
    return struct(compiler = compiler, file = output)

def _nvrtc_request(detail):
    job = detail.sources.renderer
    return {
        "all_headers": detail.all_headers.listing.path,
        "compiler": "nvrtc",
        "generator_files": {path: file.path for path, file in job.generator.files.items()} if job.generator else {},
        "headers": detail.shared.header_list.path,
        "kinds": [kind.detail.for_nvrtc and {
            "archs": [(first, last, best_code(kind.declared, first).arch) for first, last, _ in coverage(kind.declared)] if kind.declared else None,
            "options": nvrtc_options(kind.detail.for_nvrtc.argv),
            "search": nvrtc_search(kind.detail.for_nvrtc.search),
        } for kind in detail.kinds],
        "line_info": job.line_info,
        "render": job.request,
        "roots": job.generator.roots if job.generator else [],
        "units": [
            {"kind": kind, "params": source.unit.members[0], "path": source.file.path, "spellings": point_spellings(job.spellings, source.unit.members[0])}
            for source, kind in zip(detail.sources.sources, detail.indices)
        ],
    }

def nvrtc_part(ctx, sources, kinds, shared, all_headers):
    """Declares the action.

    Args:
        ctx: Of kernel_objects.
        sources: The library's KernelSourcesInfo.
        kinds: The KindInfo of each recipe.
        shared: The library's SharedInfo.
        all_headers: As for `device_job`.

    Returns:
        The `kit_part` of a KernelObjectsInfo.
    """
    job = sources.renderer
    detail = struct(all_headers = all_headers, indices = ctx.attr.recipe_indices, kinds = kinds, shared = shared, sources = sources)
    direct = [shared.header_list, all_headers.listing] + (job.generator.files.values() if job.generator else [])
    inputs = depset(direct, transitive = [job.inputs, shared.headers, all_headers.files])
    return _part(ctx, sources, "nvrtc", job.worker, _nvrtc_request, detail, env = job.env, inputs = inputs)

def _triton_request(detail):
    return {"compiler": "triton", "declared": json.decode(detail.declared), "line_info": detail.job.line_info, "sources": detail.job.listing.path}

def triton_part(ctx, sources, job):
    """The same for triton_objects."""
    inputs = depset([job.listing], transitive = [job.files])
    return _part(ctx, sources, "triton", ctx.executable._generator, _triton_request, struct(declared = sources.renderer, job = job), inputs = inputs)
