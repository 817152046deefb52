"""The rule that renders a library's template, with one action for each translation unit."""

load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "value_text")

visibility("//rules/private/...")

KernelSourcesInfo = provider(
    "A library's generated sources.",
    fields = {
        "files": "dict: the File for each file name of a point.",
        "function": "string or None: the template of the name of a point's function, if not `symbol`.",
        "identity": "dict: the library's name, label and id, and the axes that its symbols leave out.",
        "plan": "dict: the result of plan_units.",
        "signature": "dict or None: the function type of the points, and the headers that it needs.",
        "sources": "list of File: the source of each unit.",
    },
)

def _template_name(file):
    """Its path from the root of its own repository."""
    path = file.short_path
    return path.split("/", 2)[2] if path.startswith("../") else path

def _spelled(params, spellings):
    return {
        axis: spelled[value_text(params[axis])]
        for axis, spelled in spellings.items()
        if axis in params and value_text(params[axis]) in spelled
    }

def _render(ctx, spec, unit, output, signature):
    templates = [ctx.file.template] + ctx.files.template_includes
    generate(
        ctx,
        "source",
        output,
        inputs = templates,
        library = spec["identity"],
        template = _template_name(ctx.file.template),
        template_paths = {_template_name(file): file.path for file in templates},
        signature = signature,
        function = spec["function"],
        points = [
            {"params": params, "spellings": _spelled(params, spec["spellings"])}
            for params in unit["members"]
        ],
    )

def _kernel_sources_impl(ctx):
    spec = json.decode(ctx.attr.spec)
    plan = spec["plan"]
    for unit, source in zip(plan["units"], ctx.outputs.outs):
        _render(ctx, spec, unit, source, spec["signature"])

    files = {}
    for point in plan["points"]:
        name = point["file"]
        source = ctx.outputs.outs[point["unit"]]
        if not spec["identity"]["name_only"] and not spec["function"]:
            files[name] = source
        elif name not in files:
            files[name] = ctx.actions.declare_file("{}.srcs/{}".format(spec["identity"]["name"], name))
            if spec["function"]:
                _render(ctx, spec, plan["units"][point["unit"]], files[name], signature = None)
            else:
                ctx.actions.symlink(output = files[name], target_file = source)

    return [KernelSourcesInfo(
        files = files,
        function = spec["function"],
        identity = spec["identity"],
        plan = plan,
        signature = spec["signature"],
        sources = ctx.outputs.outs,
    )]

kernel_sources = rule(
    implementation = _kernel_sources_impl,
    attrs = GENERATOR_ATTRS | {
        "outs": attr.output_list(doc = "The source of each unit."),
        "spec": attr.string(doc = "The library, as JSON."),
        "template": attr.label(allow_single_file = True, mandatory = True),
        "template_includes": attr.label_list(allow_files = True),
    },
)
