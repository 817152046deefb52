"""Runs //codegen, as a persistent worker where Bazel allows it."""

visibility("//rules/private/...")

GENERATOR_ATTRS = {
    "_generator": attr.label(default = "//codegen:worker", executable = True, cfg = "exec"),
}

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
    args = ctx.actions.args().use_param_file("@%s", use_always = True)
    args.set_param_file_format("multiline")
    args.add(json.encode({"command": command, "output": output.path, "request": request}))
    ctx.actions.run(
        executable = ctx.executable._generator,
        arguments = [args],
        inputs = inputs,
        outputs = [output] + side_outputs.values(),
        execution_requirements = {"requires-worker-protocol": "json", "supports-workers": "1"},
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
        toolchain = None,
        use_default_shell_env = True,
    )
    return output
