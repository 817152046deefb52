"""The action that compiles one unit, with //rules/wrapper around the compiler."""

load("//rules/private/compile/compilers:adapter.bzl", "listing")
load(":job.bzl", "describe", "finished_command", "output_stem")
load(":scan.bzl", "scan")

visibility("//rules/private/...")

COMPILE_ATTRS = {
    "_scanner": attr.label(default = "//codegen:scan_worker", executable = True, cfg = "exec"),
    "_timeless": attr.label(default = "//rules/timeless:timeless.so", allow_single_file = True, cfg = "exec"),
    "_wrapper": attr.label(default = "//rules/wrapper", executable = True, cfg = "exec"),
}

def memory_claim(memory_mb):
    """The `resource_set` of an action. It is no part of the action's key."""

    # Bazel calls resource_set(os, input count), but refuses a closure, so a function could not
    # carry memory_mb. A dict's bound `get` takes the same two arguments, and is accepted.
    return {os: {"cpu": 1, "memory": memory_mb} for os in ["linux", "osx"]}.get if memory_mb else None

def _scan_request(job, source, code):
    argv, _ = finished_command(job, source.file.path, "%{scratch}/unit", code)
    options, lists = job.adapter.lists("%{scratch}/unit")
    return {
        "argv": listing(argv) + options + [word for option in job.search for word in option.words],
        "env": job.env,
        "lists": lists,
        "search": job.search,
    }

def _arguments(task):
    job, source = task.job, task.source
    argv, options = finished_command(job, source.file.path, task.object, task.code)
    options = {
        "--batch": "1" if len(source.unit.members) > 1 else "",
        "--bundle": task.bundle.path,
        "--cost": task.cost.path,
        "--description": json.encode(describe(job, source))[1:-1],  # On one line, whatever the values hold.
        "--names": job.shared.names,
        "--object": task.object,
        "--only": task.only,
        "--own_options": "1" if source.unit.has_copts else "",
        "--ptxas_log": "show",
        "--source": source.file.path,
        "--state": job.shared.state,
    } | job.shared.tools | options | {"--rejection": file.path for file in task.rejections}
    return [word for option in options.items() if option[1] for word in option] + ["--"] + argv

def _run(ctx, task, **kwargs):
    args = ctx.actions.args().use_param_file("@%s").set_param_file_format("multiline")
    ctx.actions.run(
        executable = task.job.shared.wrapper,
        arguments = [args.add_all([task], map_each = _arguments)],
        env = task.job.env,
        inputs = depset([task.source.file, task.bundle], transitive = [task.job.inputs]),
        toolchain = None,
        **kwargs
    )

def compile_unit(ctx, job, source, claim, code = None):
    """Declares the action, and the scan before it.

    Args:
        ctx: Of any rule.
        job: A RecipeJobInfo.
        source: The unit's SourceInfo.
        claim: The result of `memory_claim`.
        code: To make one cubin or PTX in place of an object, its CodeInfo.

    Returns:
        The output, and the `costs`, `rejections` and `task` of an ObjectInfo.
    """
    stem = output_stem(job, source) + ("." + code.name if code else "")
    object, cost = ctx.actions.declare_file(stem + (".image" if code else ".o")), ctx.actions.declare_file(stem + ".cost")
    bundle = job.bundle or scan(ctx, job, source, stem, _scan_request, code, job.inputs)
    rejections = [ctx.actions.declare_file(stem + ".rejection")] if job.shared.may_fail else []
    task = struct(bundle = bundle, code = code, cost = cost, job = job, object = object.path, only = "", rejections = rejections, source = source)
    _run(
        ctx,
        task,
        outputs = [object, cost] + rejections,
        resource_set = claim,
        mnemonic = "KernelCompile",
        progress_message = "Compiling kernel " + source.file.basename,
    )
    return object, [cost], rejections, task

def measure_includes(ctx, task, name):
    """Declares an action that compiles only the includes of a unit.

    Args:
        ctx: Of any rule.
        task: That of the unit's ObjectInfo.
        name: Of the file to write.

    Returns:
        The file. It has the cost, or nothing if the includes do not compile alone.
    """
    cost = ctx.actions.declare_file(name)
    _run(
        ctx,
        struct(bundle = task.bundle, code = None, cost = cost, job = task.job, object = cost.path + ".o", only = "includes", rejections = [], source = task.source),
        outputs = [cost],
        mnemonic = "KernelMeasure",
        progress_message = "Measuring the headers of " + task.source.file.basename,
    )
    return cost
