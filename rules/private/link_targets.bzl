"""The targets and flags that a library, a chain, a subset and an extension all have."""

load("//rules/private/inspect:compile_commands.bzl", "compile_commands")
load("//rules/private/inspect:report.bzl", "kernel_report")
load("//rules/private/link:link.bzl", "NO_USAGE", "kernel_link")
load("//rules/private/support:attrs.bzl", "helper_attrs")
load("//rules/private/support:flags.bzl", "repeatable_flag")

visibility("private")

def link_targets(*, name, public_name, deps, common, terms = [], usage = None):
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
    native.label_flag(name = public_name + ".usage", build_setting_default = NO_USAGE, **flag)

    # Bazel lets only one cc_shared_library of a program link a given target, unless it has this tag.
    # With it, each can link its own subset of one kernel library.
    attrs = common if name == public_name else helper
    kernel_link(
        name = name,
        public_name = public_name,
        deps = deps,
        select_flag = public_name + ".select",
        terms = terms,
        usage = usage,
        usage_flag = public_name + ".usage",
        **(attrs | {"tags": list(attrs.get("tags") or []) + ["LINKABLE_MORE_THAN_ONCE"]})
    )
    for group in ["manifest", "srcs"]:
        native.filegroup(name = "{}.{}".format(public_name, group), srcs = [name], output_group = group, **exposed)
    kernel_report(name = public_name + ".report", kernels = name, **exposed)
    compile_commands(name = public_name + ".compile_commands", kernels = name, **exposed)
