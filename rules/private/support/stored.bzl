"""Reads the files that users keep, for repository rules. The tuner has the same readers."""

load(":text.bzl", "label_text")

visibility("//rules/private/...")

_READER = Label("//codegen:read_stored.py")
_IMPORTED = [Label("//codegen:kernelgen/" + name) for name in ["model.py", "tune/tuner/table.py", "usage_file.py"]]

def read_stored(rctx, kind, labels):
    """Fails if a file is faulty.

    Args:
        rctx: Of a repository rule. It gets a copy of each file, named by its index.
        kind: `table` or `usage`.
        labels: Of the files.

    Returns:
        What codegen/read_stored.py makes of them.
    """
    for label in [_READER] + _IMPORTED:
        rctx.watch(label)
    for index, label in enumerate(labels):
        rctx.file(str(index), rctx.read(label), executable = False, legacy_utf8 = False)
    request = {"kind": kind, "names": [label_text(label) for label in labels]}
    rctx.file("request.json", json.encode(request), legacy_utf8 = False)
    result = rctx.execute(["python3", "-B", "-E", "-S", rctx.path(_READER), "answer.json"])
    if result.return_code:
        fail("could not read {}, which takes a python3 of version 3.10 or later on PATH:\n{}".format(request["names"][0], result.stderr))
    answer = json.decode(rctx.read("answer.json"))
    if "error" in answer:
        fail(answer["error"])
    return answer["result"]

def write_target(rctx, bzl, rule, **attrs):
    """Writes the BUILD file, with the target `@<name>` of a rule from `bzl`."""

    # A repository's canonical name ends with the name that the user gave it.
    attrs |= {"name": rctx.name.replace("~", "+").split("+")[-1], "visibility": ["//visibility:public"]}
    arguments = ", ".join(["%s = %r" % item for item in attrs.items()])
    rctx.file("BUILD.bazel", "load(%r, %r)\n%s(%s)\n" % (str(bzl), rule, rule, arguments), legacy_utf8 = False)
