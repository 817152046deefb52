"""The little that the rules ask of the C++ toolchain."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("//rules/private/...")

TABLE_ATTRS = {"_table": attr.label(default = "//rules/runtime:table", providers = [CcInfo])}

def _toolchain_args(ctx):
    toolchain = find_cc_toolchain(ctx)
    return {
        "actions": ctx.actions,
        "cc_toolchain": toolchain,
        "feature_configuration": cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features,
        ),
        "name": ctx.label.name,
    }

def header_info(ctx, header):
    """A CcInfo that makes a generated header includable by its path from its repository's root."""
    context, _ = cc_common.compile(public_hdrs = [header], **_toolchain_args(ctx))
    return CcInfo(compilation_context = context)

def compile_tables(ctx, sources):
    """Returns the objects of generated sources that include only the runtime's table.h."""
    _, outputs = cc_common.compile(
        srcs = sources,
        compilation_contexts = [ctx.attr._table[CcInfo].compilation_context],
        user_compile_flags = ["-std=c++17"],
        disallow_nopic_outputs = True,
        **_toolchain_args(ctx)
    )
    return outputs.pic_objects

def link_first(ctx, objects, deps, replaced = []):
    """Archives objects, and puts them ahead of what they depend on.

    Args:
        ctx: Of a rule with the C++ toolchain.
        objects: Position-independent objects. All are linked, referenced or not, so that a kernel
            may register itself and two different tables of one library cannot meet unnoticed.
        deps: A CcInfo.
        replaced: The targets in `deps` whose linker inputs to leave out.

    Returns:
        The archive, in a list that is empty without objects, and a CcInfo.
    """
    inputs = [input for input in deps.linking_context.linker_inputs.to_list() if input.owner not in replaced]
    archives = []
    if objects:
        _, outputs = cc_common.create_linking_context_from_compilation_outputs(
            compilation_outputs = cc_common.create_compilation_outputs(
                objects = depset(objects),
                pic_objects = depset(objects),
            ),
            alwayslink = True,
            disallow_dynamic_library = True,
            **_toolchain_args(ctx)
        )
        library = outputs.library_to_link
        archives = [library.pic_static_library or library.static_library]
        inputs = [cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]))] + inputs

    # A chain of depsets, so that the order survives a merge with other paths to the same inputs.
    ordered = depset(order = "topological")
    for input in reversed(inputs):
        ordered = depset([input], transitive = [ordered], order = "topological")  # buildifier: disable=overly-nested-depset
    return archives, CcInfo(
        compilation_context = deps.compilation_context,
        linking_context = cc_common.create_linking_context(linker_inputs = ordered),
    )
