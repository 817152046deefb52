"""The cost report. It reads what the build's own compiles left, and nothing depends on it."""

load("//rules/private:providers.bzl", "KernelSetInfo")
load("//rules/private/compile:action.bzl", "measure_includes")
load("//rules/private/declare:archs.bzl", "winners")
load("//rules/private/link:shares.bzl", "linked_objects", "linked_points")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "OBJECT_READER", "generate")
load("//rules/private/support:script.bzl", "script_info")
load("//rules/private/support:text.bzl", "label_text")

visibility("//rules/private/...")

REPORT_ATTRS = GENERATOR_ATTRS | {"_reader": attr.label(default = OBJECT_READER, executable = True, cfg = "exec")}

def _unreachable(share):
    """The positions, among the linked points, of those that lose to another with their key on every GPU."""
    compiled = share.library.compiled
    interface = compiled.sources.interface

    # A point that may decline, be rejected or need too much shared memory passes its key on to the
    # next candidate. In such a library, no point is sure to be unreachable.
    if not interface or interface.declined or compiled.may_fail or compiled.sources.has_shared_bytes:
        return []
    if [each for each in share.filters if each.kind == "tuning"]:
        return []
    by_key = {}
    for position, (point, object) in enumerate(linked_points(share)):
        by_key.setdefault(tuple([point.params[axis] for axis in interface.fields]), {})[position] = object.kind.codes
    losers = []
    for rivals in by_key.values():
        won = winners(rivals.values())
        losers += [position for index, position in enumerate(rivals) if index not in won]
    return losers

def _includes(ctx, share, position):
    """A list with the cost of one unit's includes, or an empty one if no batch could save it."""
    objects = linked_objects(share).values()
    if len(objects) < 2 or not objects[0].task or share.library.compiled.may_fail:
        return []
    return [measure_includes(ctx, objects[0].task, "{}.includes/{}.cost".format(ctx.label.name, position))]

def report_json(ctx, kernels, target, measures_includes = False):
    """Declares `<name>.json`.

    Args:
        ctx: Of a rule with REPORT_ATTRS.
        kernels: The KernelSetInfo to report on.
        target: What the report calls it.
        measures_includes: Whether to find out what `batch` would save.

    Returns:
        The file.
    """
    inputs = []
    shares = []
    for share in [share for share in kernels.shares.values() if share.chosen]:
        units = [None] * len(share.library.compiled.kinds)
        includes = _includes(ctx, share, len(shares)) if measures_includes else []
        inputs += includes
        options = {}
        for index, object in linked_objects(share).items():
            files = {"object": object.file, "source": object.source.file}
            inputs += files.values() + object.costs + object.rejections
            units[index] = {name: file.path for name, file in files.items()} | {
                "costs": [file.path for file in object.costs],
                "members": object.source.unit.members,
                "options": options.setdefault(tuple(object.kind.argv), len(options)),
                "rejections": [file.path for file in object.rejections],
            }
        shares.append({
            "includes": includes[0].path if includes else None,
            "library": share.library.identity,
            "points": [point for point, _ in linked_points(share)],
            "unreachable": _unreachable(share),
            "units": units,
        })
    output = ctx.actions.declare_file(ctx.label.name + ".json")
    return generate(ctx, "report", output, inputs, reader = ctx.executable._reader, target = target, shares = shares)

def _kernel_report_impl(ctx):
    target = label_text(ctx.label).removesuffix(".report")
    report = report_json(ctx, ctx.attr.kernels[KernelSetInfo], target, measures_includes = True)
    text, page = [
        generate(ctx, command, ctx.actions.declare_file(ctx.label.name + end), [report], report = report.path)
        for command, end in [("report_text", ".txt"), ("report_page", ".html")]
    ]
    return [script_info(ctx, "exec cat {0}", runfiles = [text], files = [report, text, page])]

kernel_report = rule(
    implementation = _kernel_report_impl,
    attrs = REPORT_ATTRS | {"kernels": attr.label(providers = [KernelSetInfo])},
    executable = True,
)
