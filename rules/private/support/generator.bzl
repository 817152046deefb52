"""Runs //codegen, as a persistent worker where Bazel allows it."""

visibility("//rules/private/...")

GENERATOR_ATTRS = {
    "_generator": attr.label(default = "//codegen:worker", executable = True, cfg = "exec"),
}

def run_worker(ctx, executable, message, **kwargs):
    """Declares an action of a program that kernelgen/protocol.py serves. `kwargs` are for actions.run."""
    args = ctx.actions.args().use_param_file("@%s", use_always = True).set_param_file_format("multiline")
    ctx.actions.run(
        executable = executable,
        arguments = [args.add(json.encode(message))],
        execution_requirements = {"requires-worker-protocol": "json", "supports-workers": "1"},
        toolchain = None,
        use_default_shell_env = True,
        **kwargs
    )

def generate(ctx, command, output, inputs = [], side_outputs = {}, **request):
    """Has the generator write one file.

    Args:
        ctx: Of a rule with GENERATOR_ATTRS.
        command: One of those in kernelgen/commands.py.
        output: The file.
        inputs: The files that the request names.
        side_outputs: Further files to write, by the argument of the command that names each.
        **request: The command's arguments. They travel as one line of JSON, and meet no shell.

    Returns:
        `output`.
    """
    request |= {argument: file.path for argument, file in side_outputs.items()}
    run_worker(
        ctx,
        ctx.executable._generator,
        {"command": command, "output": output.path, "request": request},
        inputs = inputs,
        outputs = [output] + side_outputs.values(),
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
    )
    return output
