"""The rule behind `.compile_commands`. It compiles no kernel."""

load("//rules/private:providers.bzl", "KernelSetInfo")
load("//rules/private/link:shares.bzl", "linked_objects")
load("//rules/private/support:script.bzl", "script_info")

visibility("//rules/private/...")

def _compile_commands_impl(ctx):
    commands = {}
    generated = []
    for share in ctx.attr.kernels[KernelSetInfo].shares.values():
        linked = {
            object.source.file: {
                "archs": [code.virtual for code in object.kind.codes],
                "argv": [word.replace("%{source}", object.source.file.path).replace("%{object}", object.file.path) for word in object.kind.argv],
                "compiler": object.kind.compiler,
            }
            for object in linked_objects(share).values()
            if object.kind.argv
        }
        commands |= {source.path: command for source, command in linked.items()}
        generated += linked.keys()
        for header in share.library.compiled.headers.to_list() if linked else []:
            if not header.is_source:
                generated.append(header)
            elif not header.owner.repo_name:
                commands.setdefault(header.path, commands[linked.keys()[0].path])
    file = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(file, json.encode(commands))
    return [script_info(ctx, "exec {tool} {0}", runfiles = [file] + generated, tool = ctx.attr._tool)]

compile_commands = rule(
    implementation = _compile_commands_impl,
    attrs = {
        "kernels": attr.label(providers = [KernelSetInfo]),
        "_tool": attr.label(default = "//codegen:compile_commands", executable = True, cfg = "target"),
    },
    executable = True,
)
