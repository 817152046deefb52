"""The rule that writes the recipe of each Triton point: its types and values, as JSON."""

load("//rules/private:providers.bzl", "InterfaceInfo", "KernelSourcesInfo", "SourceInfo")
load("//rules/private/declare:identity.bzl", "IDENTITY_ATTRS", "identity_of")
load("//rules/private/declare:units.bzl", "decode_plan")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "run_worker")

visibility("//rules/private")

def _message(task):
    request = {"declared": json.decode(task.declared), "library": task.identity, "params": task.source.unit.members[0]}
    return json.encode({"command": "triton_source", "output": task.source.file.path, "request": request})

def _triton_sources_impl(ctx):
    identity = identity_of(ctx, kernel_prefix = ctx.attr.kernel_prefix)
    points, units = decode_plan(ctx.attr.plan)
    sources = [SourceInfo(file = ctx.actions.declare_file(unit.path), unit = unit) for unit in units]
    for source in sources:
        run_worker(
            ctx,
            ctx.executable._generator,
            struct(declared = ctx.attr.declared, identity = identity, source = source),
            encode = _message,
            outputs = [source.file],
            mnemonic = "KernelGenerate",
            progress_message = "Generating %{output}",
        )
    return [KernelSourcesInfo(
        files = {point.file: sources[point.unit].file for point in points},
        has_shared_bytes = True,
        identity = identity,
        interface = InterfaceInfo(**json.decode(ctx.attr.interface)),
        language = "triton",
        linked_by_name = False,
        open_axes = ctx.attr.open_axes,
        points = points,
        renderer = ctx.attr.declared,
        sources = sources,
    )]

triton_sources = rule(
    implementation = _triton_sources_impl,
    attrs = GENERATOR_ATTRS | IDENTITY_ATTRS | {
        "declared": attr.string(doc = "As JSON, the attributes that go into each recipe."),
        "interface": attr.string(doc = "The result of encode_interface, with all the fields."),
        "kernel_prefix": attr.string(),
        "open_axes": attr.string_list(),
        "plan": attr.string(doc = "The `text` of a PlanInfo."),
    },
)
