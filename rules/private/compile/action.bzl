"""The action that compiles one unit, with //rules/compile around the compiler."""

load("//rules/private/compile/compilers:adapter.bzl", "JobInfo")

visibility("private")

WRAPPER_ATTRS = {
    "_timeless": attr.label(default = "//rules/timeless:timeless.so", allow_single_file = True, cfg = "exec"),
    "_wrapper": attr.label(default = "//rules/compile", executable = True, cfg = "exec"),
}

SharedInfo = provider(
    "What all the compiles of one library have in common.",
    fields = {
        "defines": "list of string: the `defines` of the library and of its deps.",
        "headers": "File: lists the declared headers, which are inputs only as long as a unit reads them.",
        "inputs": "depset of File: further inputs.",
        "names": "string: `keep`, `hide` or `untouched`, as //rules/compile takes them.",
        "relocatable": "bool: whether the device code goes into a device link.",
        "sanitizers": "list of string: the options of --copt and --cxxopt that set up sanitizers.",
    },
)

UnitJobInfo = provider(
    "What the compile of one unit needs.",
    fields = {
        "adapter": "AdapterInfo: of the recipe's compiler.",
        "argv": "list of string: the recipe's words, without the options that name archs.",
        "command": "CommandInfo: of its recipe.",
        "description": "string: names its points in messages.",
        "fingerprint": "File: describes the compiler.",
        "memory_mb": "int: what to claim from Bazel's budget, if not 0. It is no part of the action's key.",
        "source": "SourceInfo",
    },
)

def output_stem(ctx, source):
    return "{}/{}".format(ctx.label.name, source.file.basename.rpartition(".")[0])

def memory_claim(unit):
    """The `resource_set` of an action."""

    # Bazel calls resource_set(os, input count), and takes no closure: a dict's `get` stands in.
    claim = {"cpu": 1, "memory": unit.memory_mb}
    return {"linux": claim, "osx": claim}.get if unit.memory_mb else None

def compile_unit(ctx, shared, unit, argv, code = None):
    """Declares the action.

    Args:
        ctx: Of a rule with WRAPPER_ATTRS.
        shared: A SharedInfo.
        unit: A UnitJobInfo.
        argv: The compiler's command line.
        code: If `argv` makes one cubin or PTX in place of an object, its CodeInfo.

    Returns:
        The output, and the file that says what the compile cost.
    """
    source, command, adapter = unit.source, unit.command, unit.adapter
    stem = output_stem(ctx, source) + ("." + code.name if code else "")
    object, unused, cost = [ctx.actions.declare_file(stem + end) for end in [".image" if code else ".o", ".unused", ".cost"]]
    argv, options = adapter.finish(
        [word.replace(command.object, object.path) for word in argv],
        JobInfo(
            defines = shared.defines,
            object = object.path,
            relocatable = shared.relocatable,
            rewritten = shared.names != "untouched",
            sanitizers = shared.sanitizers,
            source = source.file.path,
        ),
    )

    # Compilers take the working directory from PWD, and this name for it is the same everywhere.
    env = command.env | {"PWD": "/proc/self/cwd"}
    inputs = [source.file, source.declarations, shared.headers, unit.fingerprint]
    if adapter.has_line_tables(argv):
        env["LD_PRELOAD"] = ctx.file._timeless.path
        inputs.append(ctx.file._timeless)

    args = ctx.actions.args().use_param_file("@%s").set_param_file_format("multiline")
    args.add("--description", json.encode(unit.description)[1:-1])  # On one line, whatever the values hold.
    args.add("--source", source.file).add("--object", object).add("--cost", cost)
    args.add("--declarations", source.declarations)
    args.add("--headers", shared.headers).add("--unused", unused).add("--names", shared.names)
    for option, value in ({"--ptxas_log": "show"} | options).items():
        args.add(option, value)
    args.add("--").add_all(argv)
    ctx.actions.run(
        executable = ctx.executable._wrapper,
        arguments = [args],
        env = env,
        inputs = depset(inputs, transitive = [command.inputs, shared.inputs]),
        outputs = [object, unused, cost],
        unused_inputs_list = unused,
        resource_set = memory_claim(unit),
        mnemonic = "KernelCompile",
        progress_message = "Compiling kernel " + source.file.basename,
        toolchain = None,
    )
    return object, cost
