"""The rule that names a user's Python function, and the program that calls it."""

visibility("//rules/private")

GeneratorInfo = provider(
    "A kernel_generator.",
    fields = {
        "function": "string: the name of the function.",
        "script": "string: the path of its file among the worker's runfiles.",
        "worker": "FilesToRunProvider: codegen/generator_worker.py, with the user's files.",
    },
)

def _user_generator_impl(ctx):
    path = ctx.file.src.short_path
    return [GeneratorInfo(
        function = ctx.attr.function,
        script = path.removeprefix("../") if path.startswith("../") else "{}/{}".format(ctx.workspace_name, path),
        worker = ctx.attr.worker[DefaultInfo].files_to_run,
    )]

user_generator = rule(
    implementation = _user_generator_impl,
    attrs = {
        "function": attr.string(),
        "src": attr.label(allow_single_file = [".py"], mandatory = True),
        "worker": attr.label(executable = True, cfg = "target"),
    },
)
