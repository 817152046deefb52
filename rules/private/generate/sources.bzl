"""The rule that renders a library's template, with one action for each translation unit."""

load("//rules/private:providers.bzl", "InterfaceInfo", "KernelSourcesInfo", "SourceInfo")
load("//rules/private/declare:identity.bzl", "IDENTITY_ATTRS", "identity_of")
load("//rules/private/declare:units.bzl", "decode_plan")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "value_text")

visibility("//rules/private")

def _template_name(file):
    """Its path from the root of its own repository."""
    path = file.short_path
    return path.split("/", 2)[2] if path.startswith("../") else path

def _spelled(ctx, params):
    """Only the point's own spellings, so that a new value elsewhere does not render it again."""
    found = {axis: ctx.attr.spellings.get("{}={}".format(axis, value_text(value))) for axis, value in params.items()}
    return {axis: text for axis, text in found.items() if text != None}

def _render(ctx, identity, unit, output, interface, side_outputs = {}):
    templates = [ctx.file.template] + ctx.files.template_includes
    return generate(
        ctx,
        "source",
        output,
        inputs = templates,
        side_outputs = side_outputs,
        library = identity,
        template = _template_name(ctx.file.template),
        template_paths = {_template_name(file): file.path for file in templates},
        signature = interface and {"includes": interface.includes, "type": interface.signature},
        device_only = ctx.attr.device_only,
        function = ctx.attr.function,
        points = [{"params": params, "spellings": _spelled(ctx, params)} for params in unit.members],
    )

def _kernel_sources_impl(ctx):
    identity = identity_of(ctx, ctx.attr.name_only)
    points, units = decode_plan(ctx.attr.plan)
    interface = InterfaceInfo(
        includes = ctx.attr.signature_includes,
        signature = ctx.attr.signature,
        **json.decode(ctx.attr.interface)
    ) if ctx.attr.signature else None
    sources = []
    for unit, file in zip(units, ctx.outputs.outs):
        # `lines` maps the source's lines to the template's. It is no input of the compile, so that an
        # edited remark compiles nothing; the wrapper looks for it only when it has a message to show.
        beside = {kind: ctx.actions.declare_file("{}.{}".format(unit.path, kind)) for kind in ["declarations", "lines"]}
        _render(ctx, identity, unit, file, interface, beside)
        sources.append(SourceInfo(declarations = beside["declarations"], file = file, unit = unit))

    files = {}
    for point in points:
        source = sources[point.unit]
        if not ctx.attr.name_only and not ctx.attr.function:
            files[point.file] = source.file
        elif point.file not in files:
            files[point.file] = ctx.actions.declare_file("{}.srcs/{}".format(identity.name, point.file))
            if ctx.attr.function:
                _render(ctx, identity, source.unit, files[point.file], interface = None)
            else:
                ctx.actions.symlink(output = files[point.file], target_file = source.file)

    return [KernelSourcesInfo(
        files = files,
        identity = identity,
        interface = interface,
        linked_by_name = bool(ctx.attr.function) or not interface,
        points = points,
        sources = sources,
    )]

kernel_sources = rule(
    implementation = _kernel_sources_impl,
    attrs = GENERATOR_ATTRS | IDENTITY_ATTRS | {
        "device_only": attr.bool(),
        "function": attr.string(),
        "interface": attr.string(doc = "As JSON, the fields of InterfaceInfo that no other attribute gives."),
        "name_only": attr.string_list(),
        "outs": attr.output_list(doc = "The source of each unit."),
        "plan": attr.string(doc = "The result of encode_plan."),
        "signature": attr.string(),
        "signature_includes": attr.string_list(),
        "spellings": attr.string_dict(doc = "Keyed by `axis=value`."),
        "template": attr.label(allow_single_file = True, mandatory = True),
        "template_includes": attr.label_list(allow_files = True),
    },
)
