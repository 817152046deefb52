"""Makes a tuning table known before Bazel decides what to compile."""

load("//rules/private/support:stored.bzl", "read_stored", "write_target")
load("//rules/private/support:text.bzl", "check", "label_text")
load(":table_file.bzl", "RowInfo")

visibility("//rules/...")

TableInfo = provider(
    "A tuning table.",
    fields = {
        "file": "File: a copy of it.",
        "path": "string: from the workspace's root. It starts with `../` if it is in another repository.",
        "rows": "list of RowInfo",
    },
)

def _kernel_table_impl(rctx):
    source = rctx.attr.src
    rctx.watch(source)
    if not rctx.path(source).exists:
        fail("{} does not exist; create it as an empty file, for the tuner to fill".format(label_text(source)))
    rows = read_stored(rctx, "table", [source])
    path = "/".join([part for part in [source.repo_name and "..", source.package, source.name] if part])
    write_target(rctx, Label("//rules:table_repository.bzl"), "table_rows", file = "0", path = path, rows = json.encode(rows))

kernel_table = repository_rule(
    doc = """Reads a tuning table, for the `table` of a `kernel_tuning`.

This is a repository rule, because only those can read a file before Bazel decides what to compile.
Call it from MODULE.bazel, through `use_repo_rule`; the result is the target `@<name>`.
""",
    implementation = _kernel_table_impl,
    attrs = {
        "src": attr.label(
            doc = "The file that the tuner writes. Start with an empty one.",
            allow_single_file = True,
            mandatory = True,
        ),
    },
)

def _table_rows_impl(ctx):
    rows = [RowInfo(**fields) for fields in json.decode(ctx.attr.rows)]
    return [TableInfo(file = ctx.file.file, path = ctx.attr.path, rows = rows)]

table_rows = rule(
    implementation = _table_rows_impl,
    attrs = {"file": attr.label(allow_single_file = True), "path": attr.string(), "rows": attr.string(doc = "As JSON.")},
)

def table_of(target, label):
    """The TableInfo of the `table` of the tuning `label`."""
    check(label, TableInfo not in target and "table is {}; expected a kernel_table repository, such as @my_table".format(label_text(target.label)))
    return target[TableInfo]
