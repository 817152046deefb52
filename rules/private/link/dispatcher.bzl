"""Describes a dispatcher to the rules that build on it."""

load("//rules/private:providers.bzl", "DispatcherInfo")

visibility("//rules/private/...")

def dispatcher_info(ctx, header, chain = None, sizes = None, **fields):
    """The DispatcherInfo of a rule that has the attribute `namespace`, and writes the File `header`."""
    path = header.short_path
    return DispatcherInfo(
        chain = chain,
        header = path.split("/", 2)[2] if path.startswith("../") else path,
        namespace = ctx.attr.namespace,
        sizes = sizes,
        **fields
    )
