"""Packs parts of this checkout for the tests that run Bazel themselves.

A glob cannot do it, since the parts span packages and folders that .bazelignore hides.
"""

visibility("private")

_MAX_DEPTH = 32

def _is_source(name):
    return name != "__pycache__" and name != "MODULE.bazel.lock" and not name.startswith("bazel-")

def _snapshot_impl(rctx):
    files = []
    pending = rctx.attr.paths
    for _ in range(_MAX_DEPTH):
        level, pending = pending, []
        for name in level:
            path = rctx.workspace_root.get_child(name)
            rctx.watch(path)
            if path.is_dir:
                children = [child.basename for child in path.readdir(watch = "yes")]
                pending += [name + "/" + child for child in children if _is_source(child)]
            else:
                files.append(name)
    rctx.file("files.txt", "\n".join(sorted(files)))
    result = rctx.execute([
        "tar",
        "--create",
        "--file=snapshot.tar",
        "--mtime=@0",
        "--directory={}".format(rctx.workspace_root),
        "--files-from={}".format(rctx.path("files.txt")),
    ])
    if result.return_code:
        fail(result.stderr)
    rctx.file("BUILD.bazel", 'exports_files(["snapshot.tar"])\n')

snapshot = repository_rule(
    doc = "Offers `snapshot.tar`, and makes it again when one of its files changes, comes or goes.",
    implementation = _snapshot_impl,
    attrs = {"paths": attr.string_list(doc = "Files and folders, from the checkout's root.")},
)
