"""The cost report. It reads what the build's own compiles left, and nothing depends on it."""

load("//rules/private:providers.bzl", "KernelSetInfo", "linked_units")
load("//rules/private/declare:archs.bzl", "KNOWN_GPUS")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:script.bzl", "script_info")
load("//rules/private/support:text.bzl", "label_text")

visibility("//rules/private/...")

def report_json(ctx, kernels, target):
    """Declares `<name>.json`.

    Args:
        ctx: Of a rule with GENERATOR_ATTRS.
        kernels: The KernelSetInfo to report on.
        target: What the report calls it.

    Returns:
        The file.
    """
    inputs = []
    shares = []
    for share in [share for share in kernels.shares.values() if share.chosen]:
        library = share.library
        units = [None] * len(library.units)
        for index, unit in linked_units(share).items():
            files = {"cost": unit.cost, "object": unit.object, "source": unit.source}
            inputs += files.values()
            units[index] = {name: file.path for name, file in files.items()} | {
                "codes": unit.codes,
                "members": unit.members,
            }
        shares.append({
            "key": library.interface["key"].keys() if library.interface else None,
            "library": library.identity,
            "points": [library.points[index] for index in share.chosen],
            "units": units,
        })
    output = ctx.actions.declare_file(ctx.label.name + ".json")
    return generate(ctx, "report", output, inputs, target = target, shares = shares, gpus = KNOWN_GPUS)

def _kernel_report_impl(ctx):
    target = label_text(ctx.label).removesuffix(".report")
    report = report_json(ctx, ctx.attr.kernels[KernelSetInfo], target)
    text, page = [
        generate(ctx, command, ctx.actions.declare_file(ctx.label.name + end), [report], report = report.path)
        for command, end in [("report_text", ".txt"), ("report_page", ".html")]
    ]
    return [script_info(ctx, "exec cat {0}", runfiles = [text], files = [report, text, page])]

kernel_report = rule(
    implementation = _kernel_report_impl,
    attrs = GENERATOR_ATTRS | {"kernels": attr.label(providers = [KernelSetInfo])},
    executable = True,
)
