"""The rule that narrows a library to a table's winners, and writes the table of their dispatcher."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "FilterInfo", "KernelSetInfo", "ShareInfo")
load("//rules/private/declare:archs.bzl", "coverage")
load("//rules/private/link:shares.bzl", "linked_points")
load("//rules/private/support:cc.bzl", "TABLE_ATTRS", "archive", "cc_tools", "compile_tables", "linker_input", "runfiles_of")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "check", "warn")
load(":interface.bzl", "TuningInfo")
load(":plan.bzl", "PlanInfo", "plan_tuning")
load(":table.bzl", "table_of")
load(":table_file.bzl", "cell_text")

visibility("//rules/private/...")

def _coverages(shares, objects_of):
    """`objects_of` gives the index and the codes of some of a share's points."""
    found = {}
    ranges = {}
    for name, share in shares.items():
        for index, codes in objects_of(share):
            if tuple(codes) not in ranges:
                ranges[tuple(codes)] = coverage(codes)
            found[name, index] = ranges[tuple(codes)]
    return found

def _linkable(share):
    return [(index, object.kind.codes) for index, (_, object) in zip(share.chosen, linked_points(share))]

def _declared(share):
    kinds = [share.library.compiled.kinds[point.unit] for point in share.library.points]
    return [(index, kind.declared or kind.codes) for index, kind in enumerate(kinds)]

def _listed(plans, shares):
    """For each library, the points that a dispatcher knows: those of the first plan, and any others of the second."""
    listed = {name: {} for name in shares}
    for plan in plans:
        for name, points in plan.points.items():
            listed[name] = {point["index"]: point for point in points} | listed[name]
        for name, index in plan.linked:
            listed[name].setdefault(index, {"dropped_on": [], "index": index, "is_default": False, "rows": []})
    return {name: [points[index] for index in sorted(points)] for name, points in listed.items()}

def _plan(ctx, tuning, rows, shares, available):
    return plan_tuning(
        available = available,
        default = json.decode(ctx.attr.default),
        fields = tuning.fields,
        libraries = {
            name: [{axis: cell_text(value) for axis, value in point.params.items()} for point in share.library.points]
            for name, share in shares.items()
        },
        max_loss = json.decode(ctx.attr.max_loss),
        max_points = ctx.attr.max_points,
        rows = rows,
        sizes = tuning.sizes,
    )

def _winners(share, kept, label):
    """The filter is there even if it drops nothing, since it tells the report that sizes choose among a key's points."""
    dropped = [index for index in range(len(share.library.points)) if index not in kept]
    tuned = FilterInfo(dropped = dropped, kind = "tuning", name = label, terms = [])
    return ShareInfo(chosen = sorted(kept), filters = share.filters + [tuned], library = share.library)

def _tuning_winners_impl(ctx):
    tuning = ctx.attr.interface[TuningInfo]
    kernels = tuning.kernels
    shares = {name: kernels.shares[label] for name, label in tuning.names.items()}
    label = tuning.identity.label
    available = _coverages(shares, _linkable)
    rows = table_of(ctx.attr.table, label).rows
    plan, problem = _plan(ctx, tuning, rows, shares, available)
    check(label, problem)
    warn(label, plan.faults and "it takes no winner from {} of its table's rows, which {}.test lists. The first is {}".format(len(plan.faults), label, plan.faults[0]))
    warn(label, not rows and "its table is empty, so no point is chosen for its speed; run {}.tuner".format(label))

    # A point that is compiled at run time should be the one that a whole build would have linked.
    is_narrowed = any([share.library.compiled.kit_part and len(share.chosen) < len(share.library.points) for share in shares.values()])
    whole = is_narrowed and _plan(ctx, tuning, rows, shares, _coverages(shares, _declared))[0]
    listed = _listed([plan] + ([whole] if whole else []), shares)
    source = generate(
        ctx,
        "tuning_table",
        ctx.actions.declare_file(ctx.label.name + ".cc"),
        cuda = tuning.cuda,
        inexact = tuning.inexact,
        libraries = [{"library": share.library.identity, "points": listed[name]} for name, share in shares.items()],
        library = tuning.identity,
        sizes = tuning.sizes,
    )
    winners = {
        tuning.names[name]: _winners(share, {index: None for library, index in plan.linked if library == name}, label)
        for name, share in shares.items()
    }

    tools = cc_tools(ctx)
    below = cc_common.merge_cc_infos(direct_cc_infos = [ctx.attr.interface[CcInfo]], cc_infos = [ctx.attr.library[CcInfo]])
    table = linker_input(ctx, archive(tools, ctx.label.name, compile_tables(ctx, tools, [source])))
    return [
        CcInfo(
            compilation_context = below.compilation_context,
            linking_context = cc_common.create_linking_context(
                linker_inputs = depset([table], transitive = [below.linking_context.linker_inputs], order = "topological"),
            ),
        ),
        DefaultInfo(runfiles = runfiles_of(ctx, [ctx.attr.library])),
        KernelSetInfo(device_links = kernels.device_links, dispatcher = tuning.dispatcher, owners = kernels.owners, shares = kernels.shares | winners),
        plan,
        tuning,
    ]

tuning_winners = rule(
    implementation = _tuning_winners_impl,
    attrs = GENERATOR_ATTRS | TABLE_ATTRS | {
        "default": attr.string(doc = "As JSON."),
        "interface": attr.label(providers = [CcInfo, TuningInfo]),
        "library": attr.label(providers = [CcInfo]),
        "max_loss": attr.string(doc = "As JSON."),
        "max_points": attr.int(),
        "table": attr.label(allow_files = True),
    },
    fragments = ["cpp"],
    provides = [CcInfo, PlanInfo],
    toolchains = use_cc_toolchain(),
)
