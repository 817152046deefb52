"""A repository made of folders of one sdist or wheel on PyPI."""

_DOC = """\
Downloads a file by name and hash, from the indexes that the user's pip is set to, and unpacks some
of its folders. None of the package's code runs. (`pip download` would run an sdist's setup.py.)
"""

_ATTRS = {
    "build_file": attr.label(doc = "The repository's BUILD file.", mandatory = True),
    "file": attr.string(doc = "The name of the sdist or wheel.", mandatory = True),
    "folders": attr.string_dict(
        doc = "For each folder of the repository, its path in the archive.",
        mandatory = True,
    ),
    "sha256": attr.string(doc = "The hash of the file.", mandatory = True),
    "_downloader": attr.label(default = ":download.py"),
    "_requirements": attr.label(default = ":unearth.txt"),
}

def _python(rctx, arguments, **environment):
    result = rctx.execute(["python3"] + arguments, environment = environment, timeout = 3600)
    if result.return_code:
        fail("could not download {}, which takes a python3 with pip on PATH:\n{}".format(
            rctx.attr.file,
            result.stderr,
        ))

def _pypi_archive_impl(rctx):
    requirements, downloader, build_file = [
        rctx.path(label)
        for label in [rctx.attr._requirements, rctx.attr._downloader, rctx.attr.build_file]
    ]
    archive = "work/" + rctx.attr.file.replace(".whl", ".zip")

    # With no URL, this only looks in Bazel's repository cache.
    if not rctx.download([], archive, sha256 = rctx.attr.sha256, allow_fail = True).success:
        rctx.report_progress("Downloading " + rctx.attr.file)
        _python(
            rctx,
            ["-m", "pip", "install", "--no-user", "--no-deps", "--no-compile", "--only-binary=:all:"] +
            ["--require-hashes", "--requirement", requirements, "--target", "work/site"],
            PIP_REQUIRE_VIRTUALENV = "0",
        )
        _python(rctx, [downloader, rctx.attr.file, "work/file"], PYTHONPATH = "work/site")

        # Bazel checks the hash, and keeps the file in its cache.
        rctx.download("file://{}".format(rctx.path("work/file")), archive, sha256 = rctx.attr.sha256)

    for folder, path in rctx.attr.folders.items():
        rctx.extract(archive, folder, path)
    rctx.delete("work")
    rctx.symlink(build_file, "BUILD.bazel")

pypi_archive = repository_rule(implementation = _pypi_archive_impl, attrs = _ATTRS, doc = _DOC)
