"""The kernel_budget_test macro and its rule."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/link:collect.bzl", "collect_aspect", "kernel_sets")
load("//rules/private/link:shares.bzl", "merge_kernel_sets")
load("//rules/private/support:generator.bzl", "generate")
load("//rules/private/support:script.bzl", "script_info")
load("//rules/private/support:text.bzl", "check", "choices", "is_select", "label_text")
load(":report.bzl", "REPORT_ATTRS", "report_json")

visibility("//rules/...")

_FIGURES = ["object_bytes", "registers", "shared_bytes", "spill_bytes"]

def _budget_test_impl(ctx):
    names = choices([label_text(dep.label) for dep in ctx.attr.deps])
    sets = kernel_sets(ctx.attr.deps)
    check(ctx.label, not sets and "there is no kernel library in or below deps: " + names)
    limits = {figure: getattr(ctx.attr, "max_" + figure) for figure in _FIGURES}
    limits["object_bytes"] += ctx.attr.further_gibibytes << 30
    limits = {figure: limit for figure, limit in limits.items() if limit >= 0}
    check(ctx.label, not limits and "it has no limit; set max_object_bytes, max_registers, max_shared_bytes or max_spill_bytes")
    report = report_json(ctx, merge_kernel_sets(sets), names)
    excesses = generate(
        ctx,
        "budget",
        ctx.actions.declare_file(ctx.label.name + ".txt"),
        [report],
        report = report.path,
        limits = limits,
    )
    return [script_info(ctx, "cat {0} && test ! -s {0}", runfiles = [excesses], files = [report])]

_budget_test = rule(
    implementation = _budget_test_impl,
    attrs = REPORT_ATTRS | {
        "deps": attr.label_list(providers = [CcInfo], aspects = [collect_aspect]),
        "further_gibibytes": attr.int(doc = "Adds to max_object_bytes, since an attribute holds only 32 bits."),
    } | {"max_" + figure: attr.int(default = -1) for figure in _FIGURES},
    test = True,
)

def kernel_budget_test(*, name, deps, max_object_bytes = None, max_registers = None, max_shared_bytes = None, max_spill_bytes = None, **kwargs):
    """A test that fails, naming the points, if the linked kernels pass a limit. It needs no GPU.

    Args:
        name: The test.
        deps: Kernel libraries, or C++ targets that depend on some.
        max_object_bytes: Of all their objects together.
        max_registers: For each thread of any one kernel, on any arch.
        max_shared_bytes: Of any one point: the static shared memory of its largest kernel, plus the
            `shared_bytes` that it declares.
        max_spill_bytes: Of spill stores in any one kernel, on any arch.
        **kwargs: Common attributes of tests, such as `tags`.
    """
    limits = {"max_object_bytes": max_object_bytes, "max_registers": max_registers, "max_shared_bytes": max_shared_bytes, "max_spill_bytes": max_spill_bytes}
    for attribute, limit in limits.items():
        if limit != None and not is_select(limit) and (type(limit) != "int" or limit < 0):
            check(native.package_relative_label(name), "{} is {}; expected an integer of at least 0".format(attribute, repr(limit)))
    if type(max_object_bytes) == "int":
        limits |= {"further_gibibytes": max_object_bytes >> 30, "max_object_bytes": max_object_bytes % (1 << 30)}
    _budget_test(name = name, deps = deps, **({"size": "small"} | limits | kwargs))
