"""The rule that writes the Python file of an extension, which loads its shared library."""

visibility("//rules/private")

EXPORTS = Label(":exports.lds")

def _loader_impl(ctx):
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = ctx.outputs.out,
        substitutions = ctx.attr.substitutions,
    )

loader = rule(
    implementation = _loader_impl,
    attrs = {
        "out": attr.output(),
        "substitutions": attr.string_dict(),
        "_template": attr.label(default = ":loader.py.in", allow_single_file = True),
    },
)
