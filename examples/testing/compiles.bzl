"""Lists the objects that a library would compile, without compiling them."""

load("@rules_kernelgen//rules:defs.bzl", "KernelLibraryInfo")

def _compiles_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".txt")
    objects = depset([point.object for point in ctx.attr.library[KernelLibraryInfo].points])
    ctx.actions.write(output, "\n".join([object.short_path for object in objects.to_list()]))
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

compiles = rule(
    doc = "Writes `<name>.txt`, with a line for each kernel object of `library`.",
    implementation = _compiles_impl,
    attrs = {"library": attr.label(providers = [KernelLibraryInfo])},
)
