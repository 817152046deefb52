"""The kernel_subset macro."""

load("//rules/private/support:attrs.bzl", "attrs_problem")
load("//rules/private/support:text.bzl", "check")
load(":link_targets.bzl", "link_targets")

visibility("//rules/...")

def kernel_subset(*, name, deps, select = [], usage = None, **kwargs):
    """Links only some points of the kernel libraries in or below `deps`.

    Depend on it in place of `deps`. It shares their objects, so two binaries in one build can link
    different subsets and compile each point once. With no selection it groups libraries: it has a
    library's `.select`, `.report` and so on, over all of them.

    Args:
        name: A target that provides `CcInfo` and `KernelLibraryInfo`.
        deps: Kernel libraries, or C++ targets that depend on some.
        select: Terms such as `"width=64,128"`, as the `.select` flag takes them. They intersect.
        usage: A `kernel_usage` repository. Only the points that it has records of are linked.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    check(native.package_relative_label(name), attrs_problem(kwargs))
    link_targets(name = name, public_name = name, deps = deps, common = kwargs, terms = select, usage = usage)
