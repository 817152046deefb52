"""Builds a file under another value of a flag, so that one test can compare several builds."""

def _copy_impl(ctx):
    info = ctx.attr.src[0][DefaultInfo]
    output = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = output, target_file = info.files_to_run.executable or ctx.files.src[0])
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

def _rule_for(flag):
    def set_flag(_settings, attr):
        return {flag: attr.value}

    return rule(
        doc = "The file or program `src`, built with --{}=`value`, as the file `name`.".format(flag),
        implementation = _copy_impl,
        attrs = {
            "src": attr.label(cfg = transition(implementation = set_flag, inputs = [], outputs = [flag])),
            "value": attr.string(),
        },
    )

with_archs = _rule_for("@rules_cuda//cuda:archs")
with_platform = _rule_for("//aiter:platform")
with_receipt = _rule_for("//aiter:kernels.backends")
