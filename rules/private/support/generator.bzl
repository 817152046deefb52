"""Runs //codegen, as a persistent worker where Bazel allows it."""

visibility("//rules/private/...")

GENERATOR_ATTRS = {
    "_generator": attr.label(default = "//codegen:worker", executable = True, cfg = "exec"),
}

def generate(ctx, command, output, inputs = [], **request):
    """Has the generator write one file.

    Args:
        ctx: Of a rule with GENERATOR_ATTRS.
        command: One of those in kernelgen/commands.py.
        output: The file.
        inputs: The files that the request names.
        **request: The command's arguments. They travel as one line of JSON, and meet no shell.

    Returns:
        `output`.
    """
    args = ctx.actions.args().use_param_file("@%s", use_always = True)
    args.set_param_file_format("multiline")
    args.add(json.encode({"command": command, "output": output.path, "request": request}))
    ctx.actions.run(
        executable = ctx.executable._generator,
        arguments = [args],
        inputs = inputs,
        outputs = [output],
        execution_requirements = {"requires-worker-protocol": "json", "supports-workers": "1"},
        mnemonic = "KernelGenerate",
        progress_message = "Generating %{output}",
        toolchain = None,
        use_default_shell_env = True,
    )
    return output
