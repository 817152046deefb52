"""The tuner and the table's test, which both need the digests of the points' code."""

load("@rules_python//python:defs.bzl", "PyInfo")
load("//rules/private:providers.bzl", "KernelOpInfo")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS", "generate")
load("//rules/private/support:script.bzl", "script_info")
load(":interface.bzl", "TuningInfo")
load(":plan.bzl", "PlanInfo")
load(":table.bzl", "table_of")
load(":table_file.bzl", "cell_text")

visibility("//rules/private")

OP_MODULE = "kernelgen_tuned_op"

def _described(tuning, wanted):
    """Describes some points, given as indices for each library's name. Also returns the files named."""
    exact = [field for field in tuning.fields if field not in tuning.sizes]
    libraries = []
    inputs = []
    for name, indices in wanted.items():
        library = tuning.kernels.shares[tuning.names[name]].library
        points = {index: library.points[index] for index in indices}
        sources = {point.unit: library.compiled.sources.sources[point.unit].file for point in points.values()}
        headers = library.compiled.headers.to_list() if points else []
        inputs += headers + sources.values()
        libraries.append({
            "headers": [header.path for header in headers],
            "id": library.identity.id,
            "name": name,
            "points": [
                {
                    "index": index,
                    "key": {axis: cell_text(point.params[axis]) for axis in exact},
                    "source": sources[point.unit].path,
                    "values": {axis: cell_text(value) for axis, value in point.params.items() if axis not in exact},
                }
                for index, point in points.items()
            ],
            "units": [{"argv": library.compiled.kinds[unit].argv, "source": source.path} for unit, source in sources.items()],
        })
    return libraries, inputs

def _op_runner(ctx, tuning):
    """What kernelgen/tune/tuner/op_runner.py needs to know."""
    libraries = [tuning.kernels.shares[label].library for label in tuning.names.values()]
    exact = [field for field in tuning.fields if field not in tuning.sizes]
    return {
        "imports": ["../" + path for path in ctx.attr.runner[PyInfo].imports.to_list()],
        "keys": {
            library.identity.id: {str(index): {axis: point.params[axis] for axis in exact} for index, point in enumerate(library.points)}
            for library in libraries
        },
        "module": OP_MODULE,
        "op": ctx.attr.op[KernelOpInfo].ops[-1].declaration["name"],
        "script": ctx.file.script.short_path,
        "sizes": tuning.sizes,
    }

def _packed_tuner_impl(ctx):
    tuning = ctx.attr.interface[TuningInfo]
    table = table_of(ctx.attr.table, tuning.identity.label)
    libraries, inputs = _described(tuning, {
        name: range(len(tuning.kernels.shares[label].library.points))
        for name, label in tuning.names.items()
    })
    runner = ctx.attr.runner
    program = None if ctx.attr.op else runner[DefaultInfo].files_to_run.executable
    own = depset(ctx.files.script, transitive = [runner[PyInfo].transitive_sources]) if ctx.attr.op else depset([program])
    files = depset(transitive = [own, runner[DefaultInfo].default_runfiles.files]).to_list()
    tuner = generate(
        ctx,
        "tuner",
        ctx.actions.declare_file(ctx.label.name),
        inputs + files + [table.file],
        fields = tuning.fields,
        files = {file.short_path: file.path for file in files},
        libraries = libraries,
        library = tuning.identity,
        op = ctx.attr.op and _op_runner(ctx, tuning),
        problems = json.decode(ctx.attr.problems),
        program = program and program.short_path,
        sizes = tuning.sizes,
        table = table.file.path,
        table_path = table.path,
        workspace = ctx.workspace_name,
    )
    return [DefaultInfo(executable = tuner)]

packed_tuner = rule(
    implementation = _packed_tuner_impl,
    attrs = GENERATOR_ATTRS | {
        "interface": attr.label(providers = [TuningInfo]),
        "op": attr.label(providers = [KernelOpInfo]),
        "problems": attr.string(doc = "As JSON."),
        "runner": attr.label(doc = "The program that runs the points, or the extension with `op`."),
        "script": attr.label(allow_single_file = [".py"]),
        "table": attr.label(allow_files = True),
    },
    executable = True,
)

def _table_test_impl(ctx):
    tuning, plan = ctx.attr.winners[TuningInfo], ctx.attr.winners[PlanInfo]
    dated = [entry for entry in plan.entries if entry.row.code]
    libraries, inputs = _described(tuning, {name: [entry.point[1] for entry in dated if entry.point[0] == name] for name in tuning.names})
    verdict = generate(
        ctx,
        "tuning_verdict",
        ctx.actions.declare_file(ctx.label.name + ".txt"),
        inputs,
        declared = len([point for label in tuning.names.values() for point in tuning.kernels.shares[label].library.points]),
        faults = plan.faults,
        libraries = libraries,
        library = tuning.identity,
        linked = len(plan.linked),
        rows = [
            {"code": entry.row.code, "index": entry.point[1], "library": entry.point[0], "problem": entry.contest, "where": entry.row.where}
            for entry in dated
        ],
        slowdowns = plan.slowdowns,
    )
    return [script_info(ctx, "cat {0} && " + ("false" if plan.faults else "true"), runfiles = [verdict], files = [verdict])]

table_test = rule(
    implementation = _table_test_impl,
    attrs = GENERATOR_ATTRS | {"winners": attr.label(providers = [PlanInfo, TuningInfo])},
    test = True,
)
