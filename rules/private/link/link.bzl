"""The link stage, which every public macro ends in.

It takes the kernels out of its dependencies' linker inputs, narrows them, and links what is left
with new dispatch tables. The objects are the libraries' own, so all subsets share them.
"""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "KernelSetInfo", "merge_kernel_sets")
load("//rules/private/inspect:compile_commands.bzl", "compile_commands")
load("//rules/private/inspect:report.bzl", "kernel_report")
load("//rules/private/support:cc.bzl", "TABLE_ATTRS", "compile_tables", "link_first")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:text.bzl", "check", "label_text")
load(":collect.bzl", "collect_aspect", "kernel_sets")
load(":dispatcher.bzl", "dispatch_table")
load(":selection.bzl", "FlagInfo", "repeatable_flag", "select_points")
load(":usage.bzl", "UsageInfo", "select_used")

visibility("//rules/private/...")

_NO_USAGE = Label("//rules/private:no_usage")

def _narrow(ctx, shares, target):
    shares = select_points(shares, ctx.attr.terms, "attribute", target)
    shares = select_points(shares, ctx.attr.select_flag[FlagInfo].value, "flag", "--{}.select".format(target))
    for usage in [ctx.attr.usage, ctx.attr.usage_flag]:
        if usage and usage.label != _NO_USAGE:
            if UsageInfo not in usage:
                check(target, "usage is {}; expected a kernel_usage repository, such as @workload".format(
                    label_text(usage.label),
                ))
            shares = select_used(shares, usage, target)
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
                    point | {"archs": [code.name for code in share.library.units[point["unit"]].codes]}
                    for point in [share.library.points[index] for index in share.chosen]
                ],
            }
            for share in shares
        ],
    )

def _kernel_link_impl(ctx):
    target = label_text(ctx.label.same_package_label(ctx.attr.public_name))
    kernels = merge_kernel_sets(kernel_sets(ctx.attr.deps))
    shares = _narrow(ctx, kernels.shares, target)

    linked = [(share.library, share.library.points[index]) for share in shares.values() for index in share.chosen]
    objects = depset([library.units[point["unit"]].object for library, point in linked]).to_list()
    tables = [dispatch_table(ctx, share) for share in shares.values() if share.library.interface]
    archives, cc_info = link_first(
        ctx,
        objects + compile_tables(ctx, tables),
        cc_common.merge_cc_infos(direct_cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]),
        replaced = kernels.owners,
    )
    return [
        DefaultInfo(
            files = depset(archives),
            runfiles = ctx.runfiles().merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps]),
        ),
        KernelSetInfo(owners = [ctx.label], shares = shares, sole = kernels.sole),
        OutputGroupInfo(
            manifest = [_manifest(ctx, shares.values())],
            srcs = depset([library.files[point["file"]] for library, point in linked]),
        ),
        cc_info,
    ]

_kernel_link = rule(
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
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)

_INHERITED = ["compatible_with", "features", "target_compatible_with", "testonly"]

def compile_attrs(common):
    """What of `common` says where a target's actions run."""
    return {name: common[name] for name in ["exec_compatible_with", "exec_properties"] if name in common}

def helper_attrs(common):
    """The common attributes of a private helper of a target that has `common`."""
    return {name: common[name] for name in _INHERITED if name in common} | {
        "tags": [tag for tag in common.get("tags", []) if tag != "manual"] + ["manual"],
        "visibility": ["//visibility:private"],
    }

def kernel_link(*, name, public_name, deps, common, terms = [], usage = None):
    """Declares the link stage, with the flags and targets named after the user's target.

    Args:
        name: Of the target that provides CcInfo.
        public_name: Of the user's target. If it differs, `name` is a private helper.
        deps: C++ targets with kernels in or below them.
        common: The common attributes of the user's target.
        terms: A selection.
        usage: A kernel_usage target.
    """
    helper = helper_attrs(common)
    exposed = helper | {"visibility": common.get("visibility")}
    flag = {"tags": ["manual"], "visibility": common.get("visibility")}
    repeatable_flag(name = public_name + ".select", build_setting_default = [], **flag)
    native.label_flag(name = public_name + ".usage", build_setting_default = _NO_USAGE, **flag)
    _kernel_link(
        name = name,
        public_name = public_name,
        deps = deps,
        select_flag = public_name + ".select",
        terms = terms,
        usage = usage,
        usage_flag = public_name + ".usage",
        **(common if name == public_name else helper)
    )
    for group in ["manifest", "srcs"]:
        native.filegroup(name = "{}.{}".format(public_name, group), srcs = [name], output_group = group, **exposed)
    kernel_report(name = public_name + ".report", kernels = name, **exposed)
    compile_commands(name = public_name + ".compile_commands", kernels = name, **exposed)
