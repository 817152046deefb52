"""The rule behind `.compile_commands`. It compiles no kernel."""

load("//rules/private:providers.bzl", "KernelSetInfo", "linked_units")
load("//rules/private/support:script.bzl", "script_info")

visibility("//rules/private/...")

def _compile_commands_impl(ctx):
    commands = {}
    generated = []
    for share in ctx.attr.kernels[KernelSetInfo].shares.values():
        units = linked_units(share).values()
        for unit in units:
            commands[unit.source.path] = unit.argv
            generated.append(unit.source)
        for header in share.library.headers.to_list() if units else []:
            if not header.is_source:
                generated.append(header)
            elif not header.owner.repo_name:
                commands.setdefault(header.path, units[0].argv)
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
