"""A rule of the user's own."""

load("@rules_kernelgen//rules:defs.bzl", "KernelLibraryInfo")

def _points_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(output, json.encode([
        [point.library, point.id, point.params, point.source.basename, point.object.extension, point.archs]
        for point in ctx.attr.library[KernelLibraryInfo].points
    ]))
    return [DefaultInfo(files = depset([output]))]

points = rule(implementation = _points_impl, attrs = {"library": attr.label(providers = [KernelLibraryInfo])})
