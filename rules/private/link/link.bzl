"""The rule that every public macro ends in.

It takes the kernels out of its dependencies' linker inputs, applies its selections, and puts back
what is left, with a list of those points for each dispatcher. No configuration changes on the way,
so all selections share the objects.
"""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "KernelLibraryInfo", "KernelSetInfo")
load("//rules/private/support:cc.bzl", "TABLE_ATTRS", "archive", "cc_tools", "compile_tables", "linker_input", "linking_info", "runfiles_of")
load("//rules/private/support:flags.bzl", "FlagInfo")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "check", "label_text", "warn")
load(":collect.bzl", "collect_aspect", "kernel_sets")
load(":device_link.bzl", "device_links")
load(":own_objects.bzl", "with_own_objects")
load(":selection.bzl", "select_points")
load(":shares.bzl", "linked_objects", "linked_points", "merge_kernel_sets")
load(":usage.bzl", "UsageInfo", "select_used")

visibility("//rules/private")

NO_USAGE = Label("//rules/private:no_usage")

def _narrow(ctx, shares, target):
    for terms, kind, name in [
        (ctx.attr.terms, "attribute", target),
        (ctx.attr.select_flag[FlagInfo].value, "flag", "--{}.select".format(target)),
    ]:
        shares, problem = select_points(shares, terms, kind, name)
        check(name, problem)
    for usage in [ctx.attr.usage, ctx.attr.usage_flag]:
        if usage and usage.label != NO_USAGE:
            if UsageInfo not in usage:
                check(target, "usage is {}; expected a kernel_usage repository, such as @workload".format(
                    label_text(usage.label),
                ))
            shares, warnings, problem = select_used(shares, usage[UsageInfo].records, "@" + usage.label.name)
            for warning in warnings:
                warn(target, warning)
            check(target, problem)
    return shares

def _manifest(ctx, shares):
    return generate(
        ctx,
        "manifest",
        ctx.actions.declare_file(ctx.attr.public_name + ".manifest.json"),
        libraries = [
            {
                "library": share.library.identity,
                "points": [
                    {"archs": [code.name for code in object.kind.codes], "file": point.file, "params": point.params}
                    for point, object in linked_points(share)
                ],
            }
            for share in shares
        ],
    )

def _selection_source(ctx, share):
    library = share.library
    label = library.identity.label
    name = "{}.selections/{}_{}.cc".format(ctx.label.name, label.replace("/", ":").split(":")[-1], "%x" % (hash(label) & 0xffffffff))
    interface = library.compiled.sources.interface
    rejections = [object.rejections for _, object in linked_points(share)] if library.compiled.may_fail else []
    return generate(
        ctx,
        "selection",
        ctx.actions.declare_file(name),
        [file for files in rejections for file in files],
        has_shared_bytes = library.compiled.sources.has_shared_bytes,
        has_table = bool(library.table),
        optional = library.compiled.optional,
        rejections = [[file.path for file in files] for files in rejections],
        library = library.identity,
        declared = len(library.points),
        chosen = [(index, library.points[index].params) for index in share.chosen],
        # The object of a device-only unit is named after its first point.
        units = [object.source.unit.members[0] for _, object in linked_points(share)] if interface and interface.device_only else None,
        siblings = interface.siblings if interface else {},
        filters = share.filters,
        triton = library.compiled.sources.language == "triton",
    )

def _public_info(shares):
    return KernelLibraryInfo(points = [
        struct(
            archs = [code.name for code in object.kind.codes],
            id = share.library.identity.id,
            library = share.library.identity.name,
            object = object.file,
            params = point.params,
            source = object.source.file,
        )
        for share in shares
        for point, object in linked_points(share)
    ])

def _link(ctx, tools, shares, devices, replaced):
    """Returns the archive that `bazel build` makes, in a list that may be empty, and the CcInfo."""
    dispatching = [share for share in shares if share.library.table]

    # A library without a dispatcher gets an empty source. The action still runs, since it also prints
    # the points that the compiler rejected.
    selections = compile_tables(ctx, tools, [_selection_source(ctx, share) for share in shares if share.library.table or share.library.compiled.may_fail])
    objects = selections + [share.library.table for share in dispatching]
    inputs = [linker_input(ctx, archive(tools, ctx.label.name + ".selections", selections))] if selections else []
    inputs += [share.library.table_input for share in dispatching]
    for share in shares:
        for unit, object in linked_objects(share).items():
            objects.append(object.file)
            inputs.append(share.library.unit_inputs[unit])
    for device in devices:
        objects += device.files
        inputs.append(device.input)

    deps = cc_common.merge_cc_infos(direct_cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    inputs += [input for input in deps.linking_context.linker_inputs.to_list() if input.owner not in replaced]
    whole = objects and archive(tools, ctx.label.name, objects)
    return (
        [whole.pic_static_library or whole.static_library] if whole else [],
        CcInfo(compilation_context = deps.compilation_context, linking_context = linking_info(inputs).linking_context),
    )

def _kernel_link_impl(ctx):
    target = label_text(ctx.label.same_package_label(ctx.attr.public_name))
    kernels = merge_kernel_sets(kernel_sets(ctx.attr.deps))
    tools = cc_tools(ctx)
    by_label = {label: with_own_objects(ctx, tools, share) for label, share in _narrow(ctx, kernels.shares, target).items()}
    shares = by_label.values()
    devices = device_links(ctx, tools, target, shares, kernels.device_links)
    archives, cc_info = _link(ctx, tools, shares, devices.values(), {owner: None for owner in kernels.owners})
    return [
        DefaultInfo(files = depset(archives), runfiles = runfiles_of(ctx, ctx.attr.deps)),
        KernelSetInfo(device_links = devices, dispatcher = kernels.dispatcher, owners = [ctx.label] + kernels.owners, shares = by_label),
        OutputGroupInfo(
            manifest = [_manifest(ctx, shares)],
            srcs = depset([share.library.compiled.sources.files[point.file] for share in shares for point, _ in linked_points(share)]),
        ),
        _public_info(shares),
        cc_info,
    ]

kernel_link = rule(
    implementation = _kernel_link_impl,
    attrs = GENERATOR_ATTRS | TABLE_ATTRS | {
        "deps": attr.label_list(providers = [CcInfo], aspects = [collect_aspect]),
        "public_name": attr.string(doc = "The name that the user gave the macro."),
        "select_flag": attr.label(providers = [FlagInfo]),
        "terms": attr.string_list(),
        "usage": attr.label(allow_files = True),
        "usage_flag": attr.label(allow_files = True),
    },
    fragments = ["cpp"],
    provides = [CcInfo, KernelLibraryInfo],
    toolchains = use_cc_toolchain(),
)
