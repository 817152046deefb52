"""The kernel_subset macro."""

load("//rules/private/link:link.bzl", "kernel_link")

visibility("//rules/...")

def kernel_subset(*, name, deps, select = [], usage = None, **kwargs):
    """Links only some points of the kernel libraries in or below `deps`.

    Depend on it in place of `deps`. It shares their objects, so two binaries in one build can link
    different subsets and compile each point once. With no selection it groups libraries: it has a
    library's `.select`, `.report` and so on, over all of them.

    Args:
        name: A target that provides `CcInfo`.
        deps: Kernel libraries, or C++ targets that depend on some.
        select: Terms such as `"width=64,128"`, as the `.select` flag takes them. They intersect.
        usage: A `kernel_usage` repository. Only the points that it has records of are linked.
        **kwargs: Common attributes, such as `visibility` and `tags`.
    """
    kernel_link(name = name, public_name = name, deps = deps, common = kwargs, terms = select, usage = usage)
