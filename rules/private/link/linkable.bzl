"""The rule that cuts a library into pieces to link, and writes what all its selections share.

Each object is a linker input of its own, and so is the table of all declared points. Bazel hands a
linker each input once, so a program may reach one library through any number of subsets and chains.
The dispatcher's header depends on the names and types of the axes alone, so its users are not
compiled again when points come and go.
"""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "KernelObjectsInfo", "KernelSetInfo", "LinkableInfo", "ShareInfo")
load("//rules/private/declare:archs.bzl", "coverage")
load("//rules/private/support:cc.bzl", "TABLE_ATTRS", "archive", "cc_tools", "compile_tables", "header_info", "linker_input", "runfiles_of")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load(":collect.bzl", "collect_aspect", "kernel_sets")
load(":dispatcher.bzl", "dispatcher_info")
load(":shares.bzl", "merge_kernel_sets")

visibility("//rules/private")

def _numbered(code_lists, code_sets):
    """The index of each list of CodeInfo among `code_sets`, to which it adds those that are new."""
    numbers, last, number = [], None, None
    for codes in code_lists:
        if codes != last:  # This is far quicker than hashing them.
            last, number = codes, code_sets.setdefault(tuple(codes), len(code_sets))
        numbers.append(number)
    return numbers

def _table(ctx, compiled):
    points = compiled.sources.points
    kinds = [compiled.kinds[point.unit] for point in points]
    code_sets = {}
    built = _numbered([kind.codes for kind in kinds], code_sets)
    declared = _numbered([kind.declared for kind in kinds], code_sets)
    return generate(
        ctx,
        "table",
        ctx.actions.declare_file(ctx.label.name + ".cc"),
        library = compiled.sources.identity,
        interface = compiled.sources.interface,
        open_axes = compiled.sources.open_axes,
        columns = {axis: [point.params[axis] for point in points] for axis in points[0].params},
        files = [point.file for point in points],
        built = built,
        declared = declared,
        triton = compiled.sources.language == "triton",
        code_sets = [{"names": [code.name for code in codes], "ranges": coverage(codes)} for codes in code_sets],
        requested_archs = compiled.requested_archs,
    )

def _kernel_linkable_impl(ctx):
    compiled = ctx.attr.objects[KernelObjectsInfo]
    identity, interface, points = compiled.sources.identity, compiled.sources.interface, compiled.sources.points
    tools = cc_tools(ctx)

    table, header = None, None
    headers = [dep[CcInfo] for dep in ctx.attr.headers]
    if interface:
        (table,) = compile_tables(ctx, tools, [_table(ctx, compiled)])
        header = ctx.actions.declare_file(identity.name + ".dispatch.h")
        generate(ctx, "header", header, library = identity, interface = interface, namespace = ctx.attr.namespace)
        headers.append(header_info(tools, ctx.label.name, header))

    library = LinkableInfo(
        compiled = compiled,
        identity = identity,
        objects = None,
        owner = ctx.label,
        points = points,
        table = table,
        table_input = table and linker_input(ctx, archive(tools, ctx.label.name, [table])),
        unit_inputs = None,
    )
    chosen = [index for index, point in enumerate(points) if compiled.kinds[point.unit].job]
    below = merge_kernel_sets(kernel_sets(ctx.attr.deps + ctx.attr.implementation_deps))
    return [
        DefaultInfo(runfiles = runfiles_of(ctx, ctx.attr.headers + ctx.attr.deps + ctx.attr.implementation_deps + ctx.attr.runtime)),
        KernelSetInfo(
            device_links = below.device_links,
            dispatcher = interface and dispatcher_info(ctx, header, declines = [], interface = interface, routes = [(identity, [])]),
            owners = [ctx.label] + below.owners,
            shares = {identity.label: ShareInfo(chosen = chosen, filters = [], library = library)} | below.shares,
        ),
        cc_common.merge_cc_infos(
            direct_cc_infos = headers,
            cc_infos = [dep[CcInfo] for dep in ctx.attr.runtime + [ctx.attr.objects] + ctx.attr.deps] +
                       [CcInfo(linking_context = dep[CcInfo].linking_context) for dep in ctx.attr.implementation_deps],
        ),
    ]

kernel_linkable = rule(
    doc = "Its CcInfo has what the pieces need. The link stage adds the pieces that it selects.",
    implementation = _kernel_linkable_impl,
    attrs = GENERATOR_ATTRS | TABLE_ATTRS | {
        "deps": attr.label_list(providers = [CcInfo], aspects = [collect_aspect]),
        "headers": attr.label_list(doc = "The target with the library's own `hdrs` and so on.", providers = [CcInfo]),
        "implementation_deps": attr.label_list(providers = [CcInfo], aspects = [collect_aspect]),
        "namespace": attr.string(),
        "objects": attr.label(providers = [CcInfo, KernelObjectsInfo]),
        "runtime": attr.label_list(doc = "What the dispatcher needs.", providers = [CcInfo]),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
