"""What the actions of a unit are made from.

A library may declare tens of thousands of points and link a few. So the compile stage works out only what
the units of a recipe have in common, and a unit's command line is put together when its action is needed.
"""

load("//rules/private/compile/compilers:adapter.bzl", "JobInfo", "WORKING_DIRECTORY")
load("//rules/private/support:text.bzl", "point_text")
load(":allocator.bzl", "HUGE_PAGES")

visibility("private")

SharedInfo = provider(
    "What all the compiles of one library have in common.",
    fields = {
        "defines": "list of string: the `defines` of the library and of its deps.",
        "folder": "string: where in the package the outputs go.",
        "header_list": "File: lists `headers`.",
        "headers": "depset of File: the headers that reach a compile only through its bundle.",
        "inputs": "depset of File: further inputs.",
        "label": "string: the library's.",
        "may_fail": "bool: whether the compiler may reject a unit.",
        "memory_mb": "int: the library's, or 0.",
        "names": "string: `keep`, `hide` or `untouched`, as //rules/wrapper takes them.",
        "relocatable": "bool: whether the device code goes into a device link.",
        "sanitizers": "list of string: the options of --copt and --cxxopt that set up sanitizers.",
        "scanner": "FilesToRunProvider: of //codegen:scan_worker.",
        "state": "string: the library's `state`, as //rules/wrapper takes it.",
        "tools": "dict: the options of //rules/wrapper that name the C++ toolchain's programs.",
        "wrapper": "FilesToRunProvider: of //rules/wrapper.",
    },
)

RecipeJobInfo = provider(
    "What the compiles of the units with one recipe have in common.",
    fields = {
        "adapter": "AdapterInfo: of the recipe's compiler.",
        "argv": "list of string: the recipe's words but for `search`, with `%{source}` and `%{object}` for the paths.",
        "bundle": "File: that of every unit if the library has no headers, and otherwise None.",
        "env": "dict",
        "inputs": "depset of File: all but the unit's own.",
        "search": "list of SearchOptionInfo",
        "shared": "SharedInfo",
    },
)

def finished_command(job, source, object, code):
    """Returns the compiler's command line without `job.search`, and a dict of options for //rules/wrapper.

    Args:
        job: A RecipeJobInfo.
        source: The path of the source.
        object: The path of the output.
        code: A CodeInfo if the output is that cubin or PTX, or None if it is an object.

    Returns:
        A list and a dict.
    """
    shared = job.shared
    argv = job.adapter.archs.alone(job.argv, code) if code else job.argv
    return job.adapter.finish(
        [word.replace("%{source}", source).replace("%{object}", object) for word in argv],
        JobInfo(
            defines = shared.defines,
            object = object,
            relocatable = shared.relocatable,
            rewritten = shared.names != "untouched",
            sanitizers = shared.sanitizers,
            source = source,
        ),
    )

def recipe_job(ctx, shared, *, adapter, argv, bundle, env, fingerprint, inputs, search):
    """Returns a RecipeJobInfo.

    Args:
        ctx: Of a rule with COMPILE_ATTRS.
        shared: The field of that name, like `adapter`, `argv`, `bundle` and `search`.
        adapter: See `shared`.
        argv: See `shared`.
        bundle: See `shared`.
        env: The recipe's environment.
        fingerprint: The file that describes the compiler.
        inputs: The recipe's inputs, without its source and `shared.headers`.
        search: See `shared`.

    Returns:
        The RecipeJobInfo.
    """
    preloaded = [ctx.file._timeless] if adapter.has_line_tables(argv) else []
    return RecipeJobInfo(
        adapter = adapter,
        argv = argv,
        bundle = bundle,
        env = HUGE_PAGES | env | {"PWD": WORKING_DIRECTORY} | {"LD_PRELOAD": file.path for file in preloaded},
        inputs = depset([fingerprint] + preloaded, transitive = [inputs, shared.inputs]),
        search = search,
        shared = shared,
    )

def describe(job, source):
    """Names the points of a unit in messages."""
    return "{} ({})".format(job.shared.label, "; ".join([point_text(params) for params in source.unit.members]))

def output_stem(job, source):
    return job.shared.folder + "/" + source.file.basename.rpartition(".")[0]
