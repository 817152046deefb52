"""A dispatcher's two generated files.

The header depends on the names and types of the axes alone, so its users are not recompiled when
points come and go. The table is made at each link, from what is really linked.
"""

load("//rules/private/support:cc.bzl", "header_info")
load("//rules/private/support:generator.bzl", "generate")

visibility("//rules/private/...")

def dispatch_header(ctx, library):
    """Returns a CcInfo with `<name>.dispatch.h`."""
    return header_info(ctx, generate(
        ctx,
        "header",
        ctx.actions.declare_file(library.identity["name"] + ".dispatch.h"),
        library = library.identity,
        interface = library.interface,
        namespace = ctx.attr.namespace,
    ))

def dispatch_table(ctx, share):
    """Generates the table of one library.

    Args:
        ctx: Of the link stage.
        share: The part of the library that it links.

    Returns:
        The source.
    """
    library = share.library
    label = library.identity["label"]
    name = "{}.tables/{}_{}.cc".format(ctx.label.name, label.replace("/", ":").split(":")[-1], "%x" % (hash(label) & 0xffffffff))
    return generate(
        ctx,
        "table",
        ctx.actions.declare_file(name),
        library = library.identity,
        interface = library.interface,
        points = library.points,
        units = [{"codes": unit.codes, "declared": unit.declared} for unit in library.units],
        chosen = share.chosen,
        filters = share.filters,
        requested_archs = library.requested_archs,
    )
