"""The rule of //:wheel."""

visibility("//")

def _wheel_impl(ctx):
    stem = "{}-{}".format(ctx.attr.distribution, ctx.attr.version)
    tag = "py3-none-" + ctx.attr.platform
    wheel = ctx.actions.declare_file("{}-{}.whl".format(stem, tag))
    root = ("../{}/".format(ctx.label.repo_name) if ctx.label.repo_name else "") + ctx.attr.root + "/"
    runfiles = ctx.runfiles().merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])
    files = {
        file.short_path.removeprefix(root): file
        for file in runfiles.files.to_list()
        if file.short_path.startswith(root)
    }
    files |= {"{}.dist-info/licenses/{}".format(stem, file.basename): file for file in ctx.files.license_files}
    metadata = ["Name: " + ctx.attr.distribution, "Version: " + ctx.attr.version] + ctx.attr.metadata
    ctx.actions.run(
        executable = ctx.executable._tool,
        arguments = [json.encode({
            "files": {name: file.path for name, file in files.items()},
            "metadata": metadata + ["License-File: " + file.basename for file in ctx.files.license_files],
            "output": wheel.path,
            "stem": stem,
            "tag": tag,
        })],
        inputs = files.values(),
        outputs = [wheel],
        mnemonic = "Wheel",
        progress_message = "Packing %{output}",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([wheel]))]

wheel = rule(
    doc = "Packs Python targets as a wheel for any Python 3. Its native code must not use CPython's ABI.",
    implementation = _wheel_impl,
    attrs = {
        "deps": attr.label_list(doc = "Their runfiles under `root` are the contents."),
        "distribution": attr.string(mandatory = True),
        "license_files": attr.label_list(allow_files = True, mandatory = True),
        "metadata": attr.string_list(doc = "Further lines of the METADATA file."),
        "platform": attr.string(mandatory = True),
        "root": attr.string(doc = "The folder that becomes the wheel's top level.", mandatory = True),
        "version": attr.string(mandatory = True),
        "_tool": attr.label(default = ":pack_wheel", executable = True, cfg = "exec"),
    },
)
