"""Makes each object a linker input of its own.

That is the dearest part of a point's analysis. A library's own selection comes before all others, so
what it drops can never be linked, and needs none.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("//rules/private:providers.bzl", "LinkableInfo", "ShareInfo")
load("//rules/private/support:cc.bzl", "archive")
load(":shares.bzl", "linked_objects")

visibility("private")

def _with(kind, record, **changes):
    return kind(**({name: getattr(record, name) for name in dir(record) if name not in ["to_json", "to_proto"]} | changes))

def with_unit_inputs(tools, share):
    """Returns a ShareInfo whose library has `unit_inputs`.

    Args:
        tools: The result of `cc_tools`.
        share: A ShareInfo that a target's selection has narrowed.

    Returns:
        `share` itself, unless the target is the library.
    """
    library = share.library
    if library.unit_inputs != None:
        return share
    inputs = {
        unit: cc_common.create_linker_input(
            owner = library.owner,
            libraries = depset([archive(tools, "{}.units/{}".format(library.owner.name, object.file.basename.removesuffix(".o")), [object.file])]),
        )
        for unit, object in linked_objects(share).items()
    }
    return _with(ShareInfo, share, library = _with(LinkableInfo, library, unit_inputs = inputs))
