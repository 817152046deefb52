"""Runs //codegen, as a persistent worker where Bazel allows it."""

visibility("//rules/private/...")

GENERATOR_ATTRS = {
    "_generator": attr.label(default = "//codegen:worker", executable = True, cfg = "exec"),
}

# For the commands that read objects. Only the targets that have it fetch pyelftools.
OBJECT_READER = Label("//codegen:object_worker")

_AS_WORKER = {"requires-worker-protocol": "json", "supports-workers": "1"}

# Bazel looks for a plain worker's answer every 10 ms, but is woken by that of a multiplexed one. Ours
# still takes its requests in turn, so this is only for those that are quick.
_AS_QUICK_WORKER = _AS_WORKER | {"supports-multiplex-workers": "1"}

def _as_json(message):
    return json.encode(message)

def run_worker(ctx, executable, message, encode = _as_json, quick = False, **kwargs):
    """Declares an action of a program that kernelgen/protocol.py serves.

    Args:
        ctx: Of any rule.
        executable: The program.
        message: What to ask it.
        encode: A top-level function from `message` to one line of JSON. Bazel calls it only if the
            action is needed, so work that is left to it costs nothing for a point that is not selected.
        quick: Whether the answer starts no program, and runs no code of the user's.
        **kwargs: For actions.run.
    """
    args = ctx.actions.args().use_param_file("@%s", use_always = True).set_param_file_format("multiline")
    ctx.actions.run(
        executable = executable,
        arguments = [args.add_all([message], map_each = encode)],
        execution_requirements = _AS_QUICK_WORKER if quick else _AS_WORKER,
        toolchain = None,
        use_default_shell_env = True,
        **kwargs
    )

def generate(ctx, command, output, inputs = [], *, reader = None, **request):
    """Has the generator write one file.

    Args:
        ctx: Of a rule with GENERATOR_ATTRS.
        command: One of those in kernelgen/commands.py.
        output: The file.
        inputs: The files that the request names.
        reader: The executable of OBJECT_READER, if the command is one of its own.
        **request: The command's arguments. They travel as one line of JSON, and meet no shell.

    Returns:
        `output`.
    """
    run_worker(
        ctx,
        reader or ctx.executable._generator,
        {"command": command, "output": output.path, "request": request},
        quick = not inputs,
        inputs = inputs,
        outputs = [output],
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
    )
    return output
