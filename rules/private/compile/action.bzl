"""The action that compiles one unit, with //rules/compile around the compiler."""

load("//rules/private/support:text.bzl", "point_text")

visibility("private")

WRAPPER_ATTRS = {"_wrapper": attr.label(default = "//rules/compile", executable = True, cfg = "exec")}

SharedInfo = provider(
    "What all the compiles of one library have in common.",
    fields = {
        "headers": "File: lists the declared headers, which are inputs only as long as a unit reads them.",
        "inputs": "depset of File: further inputs.",
        "label": "string: the library, for messages.",
        "names": "string: `keep`, `hide` or `untouched`, as //rules/compile takes them.",
    },
)

def compile_unit(ctx, shared, *, source, command, adapter, argv, memory_mb):
    """Declares the action.

    Args:
        ctx: Of a rule with WRAPPER_ATTRS.
        shared: A SharedInfo.
        source: The unit's SourceInfo.
        command: The CommandInfo of its recipe.
        adapter: The AdapterInfo of that command's compiler.
        argv: That command's words, with the archs to compile.
        memory_mb: What to claim from Bazel's budget, if not 0. It is no part of the action's key.

    Returns:
        The object, and the file that says what the compile cost.
    """
    stem = "{}/{}".format(ctx.label.name, source.file.basename.rpartition(".")[0])
    object, unused, cost = [ctx.actions.declare_file(stem + end) for end in [".o", ".unused", ".cost"]]
    argv, options = adapter.finish(
        [word.replace(command.object, object.path) for word in argv],
        struct(source = source.file.path, object = object.path, rewritten = shared.names != "untouched"),
    )
    description = "{} ({})".format(shared.label, "; ".join([point_text(params) for params in source.unit.members]))

    args = ctx.actions.args().use_param_file("@%s").set_param_file_format("multiline")
    args.add("--description", json.encode(description)[1:-1])  # On one line, whatever the values hold.
    args.add("--source", source.file).add("--object", object).add("--cost", cost)
    args.add("--declarations", source.declarations)
    args.add("--headers", shared.headers).add("--unused", unused).add("--names", shared.names)
    for option, value in ({"--ptxas_log": "show"} | options).items():
        args.add(option, value)
    args.add("--").add_all(argv)

    # Bazel calls resource_set(os, input count), and takes no closure: a dict's `get` stands in.
    claim = {"cpu": 1, "memory": memory_mb}
    ctx.actions.run(
        executable = ctx.executable._wrapper,
        arguments = [args],
        env = command.env,
        inputs = depset([source.file, source.declarations, shared.headers], transitive = [command.inputs, shared.inputs]),
        outputs = [object, unused, cost],
        unused_inputs_list = unused,
        resource_set = {"linux": claim, "osx": claim}.get if memory_mb else None,
        mnemonic = "KernelCompile",
        progress_message = "Compiling kernel " + source.file.basename,
        toolchain = None,
    )
    return object, cost
