"""Finds the kernel libraries behind ordinary C++ targets."""

load("//rules/private:providers.bzl", "KernelSetInfo")
load(":shares.bzl", "merge_kernel_sets")

visibility("//rules/private/...")

_CollectedInfo = provider("The kernels below a target.", fields = {"kernels": "KernelSetInfo"})

_EDGES = ["deps", "implementation_deps"]

def kernel_sets(targets):
    """The KernelSetInfo of those `targets` that have kernels. They need `collect_aspect`."""
    return [
        target[KernelSetInfo] if KernelSetInfo in target else target[_CollectedInfo].kernels
        for target in targets
        if KernelSetInfo in target or _CollectedInfo in target
    ]

def _collect_aspect_impl(target, ctx):
    if KernelSetInfo in target:
        return []
    edges = [getattr(ctx.rule.attr, edge, []) for edge in _EDGES]
    sets = kernel_sets([dep for deps in edges if type(deps) == "list" for dep in deps])
    return [_CollectedInfo(kernels = merge_kernel_sets(sets))] if sets else []

collect_aspect = aspect(implementation = _collect_aspect_impl, attr_aspects = _EDGES)
