"""Lists a library's compile actions without running them."""

_ObjectsInfo = provider("What is compiled in or below a target.", fields = {"paths": "depset of string"})

def _objects_impl(target, ctx):
    own = [
        file.short_path
        for action in target.actions
        if action.mnemonic == "KernelCompile"
        for file in action.outputs.to_list()
        if file.extension == "o"
    ]
    below = [dep[_ObjectsInfo].paths for dep in getattr(ctx.rule.attr, "deps", []) if _ObjectsInfo in dep]
    return [_ObjectsInfo(paths = depset(own, transitive = below))]

_objects = aspect(implementation = _objects_impl, attr_aspects = ["deps"])

def _compiles_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(output, "\n".join(ctx.attr.library[_ObjectsInfo].paths.to_list()))
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

compiles = rule(
    doc = "Writes `<name>.txt`, with a line for each kernel object of `library`.",
    implementation = _compiles_impl,
    attrs = {"library": attr.label(aspects = [_objects])},
)
