"""Makes a rule runnable."""

visibility("//rules/private/...")

def script_info(ctx, text, *, runfiles, files = [], tool = None):
    """Writes the executable of a rule: a shell script that starts in its runfiles folder.

    Args:
        ctx: Of an executable rule.
        text: The commands. `{0}`, `{1}` and so on are the paths of the first `runfiles`.
        runfiles: A list of what the script needs to have been built.
        files: What `bazel build` lists.
        tool: An executable target, whose path is `{tool}`.

    Returns:
        The rule's DefaultInfo.
    """
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    paths = [_quoted(file) for file in runfiles]
    needed = ctx.runfiles(runfiles)
    if tool:
        needed = needed.merge(tool[DefaultInfo].default_runfiles)
    tool_path = _quoted(tool[DefaultInfo].files_to_run.executable) if tool else None
    ctx.actions.write(script, "#!/bin/sh\n{}\n".format(text.format(tool = tool_path, *paths)), is_executable = True)
    return DefaultInfo(executable = script, files = depset(files), runfiles = needed)

def _quoted(file):
    return "'./{}'".format(file.short_path.replace("'", "'\\''"))
