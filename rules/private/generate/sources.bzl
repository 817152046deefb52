"""The rule that renders a library's template, with one action for each translation unit."""

load("//rules/private:providers.bzl", "InterfaceInfo", "KernelSourcesInfo", "SourceInfo")
load("//rules/private/declare:identity.bzl", "IDENTITY_ATTRS", "identity_of")
load("//rules/private/declare:points.bzl", "point_spellings")
load("//rules/private/declare:units.bzl", "decode_plan")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "run_worker")
load("//rules/private/support:line_info.bzl", "LINE_INFO_ATTRS", "wants_line_info")
load(":user_generator.bzl", "GeneratorInfo")

visibility("//rules/private")

def _template_name(file):
    """Its path from the root of its own repository."""
    path = file.short_path
    return path.split("/", 2)[2] if path.startswith("../") else path

def _message(task):
    job = task.job
    request = job.request | ({"lines": task.lines.path} if task.lines else {}) | {
        "points": [{"params": params, "spellings": point_spellings(job.spellings, params)} for params in task.unit.members],
    } | ({"numbered_as": task.output.path} if job.line_info else {})
    return json.encode({"command": "source", "output": task.output.path, "request": request})

def _job(ctx, identity, interface, shared_bytes):
    """What the actions of all units have in common."""
    generator = ctx.attr.generator and ctx.attr.generator[GeneratorInfo]
    templates = ctx.files.template + ctx.files.template_includes
    return struct(
        # With a random hash seed, a user's generator that walks a set would write another source each time.
        env = {"PYTHONHASHSEED": "0"} if generator else {},
        generator = generator,
        inputs = depset(templates),
        line_info = wants_line_info(ctx),
        request = {
            "device_only": ctx.attr.device_only,
            "function": ctx.attr.function,
            "generator": generator and {"function": generator.function, "script": generator.script},
            "library": identity,
            "shared_bytes": shared_bytes,
            "siblings": interface.siblings if interface else {},
            "signature": interface and {"includes": interface.includes, "type": interface.signature},
            "template": generator.script.partition("/")[2] if generator else _template_name(ctx.file.template),
            "template_paths": {_template_name(file): file.path for file in templates},
        },
        spellings = ctx.attr.spellings,
        worker = generator.worker if generator else ctx.executable._generator,
    )

def _render(ctx, job, unit, output, lines = None):
    run_worker(
        ctx,
        job.worker,
        struct(job = job, lines = lines, output = output, unit = unit),
        encode = _message,
        quick = not job.generator,
        env = job.env,
        inputs = job.inputs,
        outputs = [output, lines] if lines else [output],
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
    )

def _kernel_sources_impl(ctx):
    identity = identity_of(ctx, ctx.attr.name_only, ctx.attr.kernel_prefix)
    points, units = decode_plan(ctx.attr.plan)
    interface = InterfaceInfo(
        includes = ctx.attr.signature_includes,
        signature = ctx.attr.signature,
        **json.decode(ctx.attr.interface)
    ) if ctx.attr.signature else None
    job, bare_job = _job(ctx, identity, interface, ctx.attr.shared_bytes), _job(ctx, identity, None, None)
    sources = []
    labelled = {label.name: file for label, file in zip(ctx.attr.outs, ctx.outputs.outs)}
    for unit in units:
        file = labelled.get(unit.path) or ctx.actions.declare_file(unit.path)

        # `lines` maps the source's lines to the template's. It is no input of the compile, so that an
        # edited remark compiles nothing; the wrapper looks for it only when it has a message to show.
        _render(ctx, job, unit, file, ctx.actions.declare_file(unit.path + ".lines"))
        sources.append(SourceInfo(file = file, unit = unit))

    are_units = not ctx.attr.name_only and not ctx.attr.function
    files = {}
    for point in points:
        source = sources[point.unit]
        if are_units:
            files[point.file] = source.file
        elif point.file not in files:
            files[point.file] = ctx.actions.declare_file("{}.srcs/{}".format(identity.name, point.file))
            if ctx.attr.function:
                _render(ctx, bare_job, source.unit, files[point.file])
            else:
                ctx.actions.symlink(output = files[point.file], target_file = source.file)

    return [KernelSourcesInfo(
        files = files,
        has_shared_bytes = bool(ctx.attr.shared_bytes),
        identity = identity,
        interface = interface,
        language = ctx.attr.language,
        linked_by_name = bool(ctx.attr.function) or not interface,
        open_axes = ctx.attr.open_axes,
        points = points,
        renderer = job,
        sources = sources,
    )]

kernel_sources = rule(
    implementation = _kernel_sources_impl,
    attrs = GENERATOR_ATTRS | IDENTITY_ATTRS | LINE_INFO_ATTRS | {
        "device_only": attr.bool(),
        "function": attr.string(),
        "generator": attr.label(providers = [GeneratorInfo], cfg = "exec"),
        "interface": attr.string(doc = "As JSON, the fields of InterfaceInfo that no other attribute gives."),
        "kernel_prefix": attr.string(),
        "language": attr.string(),
        "name_only": attr.string_list(),
        "open_axes": attr.string_list(),
        "outs": attr.output_list(doc = "The sources that the recipes name."),
        "plan": attr.string(doc = "The `text` of a PlanInfo."),
        "shared_bytes": attr.string(),
        "signature": attr.string(),
        "signature_includes": attr.string_list(),
        "spellings": attr.string_dict(doc = "Keyed by `axis=value`."),
        "template": attr.label(allow_single_file = True),
        "template_includes": attr.label_list(allow_files = True),
    },
)
