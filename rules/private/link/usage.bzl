"""Usage records: which points a workload used. docs/selection.md gives the format."""

load("//rules/private:providers.bzl", "narrowed")
load("//rules/private/support:text.bzl", "check", "choices", "clean_line", "label_text")

visibility("//rules/...")

_VERSION = 1

UsageInfo = provider(
    "Merged usage records.",
    fields = {"points": "dict: the distinct params recorded for each library id."},
)

def _record_problem(record):
    if type(record) != "dict":
        return "it is not a complete JSON object; the file is truncated, or is not a UTF-8 usage file"
    if record.get("version") != _VERSION:
        return "its version is {}; this release reads version {}".format(repr(record.get("version")), _VERSION)
    if type(record.get("library")) != "string" or type(record.get("params")) != "dict":
        return "expected a string \"library\" and an object \"params\""
    for axis, value in record["params"].items():
        if type(value) not in ["string", "int", "bool"]:
            return "axis {} is {}; expected a string, an integer or a boolean".format(axis, json.encode(value))
    return None

def _kernel_usage_impl(rctx):
    points = {}
    for label in rctx.attr.srcs:
        for index, line in enumerate(rctx.read(label).splitlines()):
            if clean_line(line):
                record = json.decode(clean_line(line), default = None)
                check("{}, line {}".format(label_text(label), index + 1), _record_problem(record))
                points.setdefault(record["library"], {})[json.encode(record["params"])] = record["params"]
    merged = {library: [found[key] for key in sorted(found)] for library, found in points.items()}
    rctx.file("BUILD.bazel", """\
load({bzl}, "usage_points")

usage_points(name = {name}, points = {points}, visibility = ["//visibility:public"])
""".format(
        bzl = repr(str(Label("//rules:usage_repository.bzl"))),
        # The name that the user gave ends the canonical one.
        name = repr(rctx.name.replace("~", "+").split("+")[-1]),
        points = repr(json.encode(merged)),
    ), legacy_utf8 = False)

kernel_usage = repository_rule(
    doc = """Reads usage files, for the `usage` of a `kernel_subset` or for a `.usage` flag.

This is a repository rule, because only those can read a file before Bazel decides what to compile.
Call it from MODULE.bazel, through `use_repo_rule`; the result is the target `@<name>`.
""",
    implementation = _kernel_usage_impl,
    attrs = {
        "srcs": attr.label_list(
            doc = "Files that dispatchers wrote. Their records are merged.",
            allow_empty = False,
            allow_files = True,
            mandatory = True,
        ),
    },
)

usage_points = rule(
    implementation = lambda ctx: [UsageInfo(points = json.decode(ctx.attr.points))],
    attrs = {"points": attr.string()},
)

def _used(library, records):
    """A record still matches after an axis is added to its library or removed from it."""
    axes = library.points[0]["params"]
    by_axes = {}
    for record in records:
        shared = tuple([axis for axis in axes if axis in record])
        by_axes.setdefault(shared, {})[json.encode([record[axis] for axis in shared])] = None
    return [
        index
        for index, point in enumerate(library.points)
        for shared, found in by_axes.items()
        if json.encode([point["params"][axis] for axis in shared]) in found
    ]

def select_used(shares, usage, target):
    """Keeps the recorded points of the libraries that have a dispatcher, and all of the others.

    Args:
        shares: As in KernelSetInfo.
        usage: A target with UsageInfo.
        target: The name of the target that links the result.

    Returns:
        The narrowed shares.
    """
    points = usage[UsageInfo].points
    recording = {
        label: narrowed(
            share,
            _used(share.library, points.get(share.library.identity["id"], [])),
            kind = "usage",
            name = "@" + usage.label.name,
        )
        for label, share in shares.items()
        if share.library.interface
    }
    if not [share for share in recording.values() if share.chosen]:
        check(target, "no record of @{} matches a point; the records are of {}, and the dispatchers here are {}".format(
            usage.label.name,
            choices(points),
            choices([share.library.identity["id"] for share in recording.values()]),
        ))
    return shares | recording
