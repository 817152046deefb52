"""Declares the compiles of a library, and makes each object a linker input of its own.

That is the dearest part of a point's analysis. A library's own selection comes before all others, so
what it drops can never be linked, and needs neither.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("//rules/private:providers.bzl", "LinkableInfo", "ShareInfo")
load("//rules/private/support:cc.bzl", "archive")
load("//rules/private/support:text.bzl", "distinct")

visibility("private")

def _with(kind, record, **changes):
    return kind(**({name: getattr(record, name) for name in dir(record) if name not in ["to_json", "to_proto"]} | changes))

def with_own_objects(ctx, tools, share):
    """Returns a ShareInfo whose library has `objects` and `unit_inputs`.

    Args:
        ctx: Of the link stage.
        tools: The result of `cc_tools`.
        share: A ShareInfo that the target's selection has narrowed.

    Returns:
        `share` itself, unless the target is the library.
    """
    library = share.library
    if library.objects != None:
        return share
    compiled = library.compiled
    objects = {
        unit: compiled.compile(ctx, compiled.kinds[unit], compiled.sources.sources[unit])
        for unit in distinct([library.points[index].unit for index in share.chosen])
    }
    inputs = {
        unit: cc_common.create_linker_input(
            owner = library.owner,
            libraries = depset([archive(tools, "{}.units/{}".format(library.owner.name, object.file.basename.removesuffix(".o")), [object.file])]),
        )
        for unit, object in objects.items()
    }
    return _with(ShareInfo, share, library = _with(LinkableInfo, library, objects = objects, unit_inputs = inputs))
