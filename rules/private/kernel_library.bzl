"""The kernel_library macro."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_cuda//cuda:defs.bzl", "cuda_library")
load("//rules/private/compile:objects.bzl", "kernel_objects")
load("//rules/private/compile:recipe.bzl", "RECIPE_MARK")
load("//rules/private/declare:archs.bzl", "arch_specs", "archs_problem", "declared_codes")
load("//rules/private/declare:file_names.bzl", "pattern_problem")
load("//rules/private/declare:identity.bzl", "default_namespace", "identity")
load(
    "//rules/private/declare:points.bzl",
    "axis_lists_problem",
    "axis_values",
    "key_problem",
    "namespace_problem",
    "params_of",
    "points_problem",
    "spellings_problem",
)
load("//rules/private/declare:product.bzl", "MAX_POINTS", "count_problem")
load("//rules/private/declare:units.bzl", "plan_units")
load("//rules/private/generate:sources.bzl", "kernel_sources")
load("//rules/private/link:link.bzl", "compile_attrs", "helper_attrs", "kernel_link")
load("//rules/private/support:text.bzl", "check", "unknown", "value_text")

visibility("//rules/...")

_LANGUAGES = {
    "c++": struct(
        archs_flag = None,
        compile = cc_library,
        extension = ".cc",
        includes = [],
        runtime = Label("//rules/runtime:dispatch"),
    ),
    "cuda": struct(
        archs_flag = Label("@rules_cuda//cuda:archs"),
        compile = cuda_library,
        extension = ".cu",
        includes = ["<cuda_runtime_api.h>"],
        runtime = Label("//rules/runtime:cuda_dispatch"),
    ),
}

def _settings_problem(points, language, archs, virtual_arch, memory_mb):
    for each in {repr(each): each for each in [archs] + [point.get("_archs", []) for point in points]}.values():
        if each and language != "cuda":
            return "archs are {}, but only the language cuda has archs".format(repr(each))
        problem = archs_problem(each, virtual_arch)
        if problem:
            return problem
    for each in [memory_mb] + [point.get("_memory_mb") for point in points]:
        if each != None and (type(each) != "int" or each <= 0):
            return "memory_mb is {}; expected a positive integer".format(repr(each))
    return None

def _declare_recipes(name, units, compile, deps, virtual_arch, helper):
    specs = {}
    recipes = []
    for unit in units:
        archs = tuple(unit["archs"])
        if archs not in specs:
            specs[archs] = {"archs": arch_specs(declared_codes(archs, virtual_arch))} if archs else {}
        recipes.append(name + RECIPE_MARK + unit["source"].rpartition("/")[2].rpartition(".")[0])
        compile(
            name = recipes[-1],
            srcs = [unit["source"]],
            copts = unit["copts"],
            deps = deps,
            **(specs[archs] | helper)
        )
    return recipes

def kernel_library(
        *,
        name,
        template,
        points,
        template_includes = [],
        spellings = {},
        file_name = None,
        language = "cuda",
        archs = [],
        virtual_arch = None,
        optional = False,
        copts = [],
        deps = [],
        memory_mb = None,
        batch = [],
        name_only = [],
        compile = None,
        signature = None,
        signature_includes = [],
        function = None,
        namespace = None,
        key = None,
        round_up = [],
        max_points = MAX_POINTS,
        **kwargs):
    """Renders a template for each point, compiles each result once, and links the selected ones.

    It also declares `<name>.srcs`, `.manifest`, `.report` and `.compile_commands`, and the flags
    `<name>.select` and `.usage`.

    Args:
        name: A target that provides `CcInfo`.
        template: A jinja2 template. Every axis is a variable in it, and `symbol` is a function name
            unique to the point.
        points: Dicts from axes to strings, integers or booleans, usually from `product`. A point
            may also have `_archs` and `_memory_mb`, which replace the library's, and `_copts`,
            which follow the library's.
        template_includes: The templates that `template` includes, imports or extends.
        spellings: For an axis, the C++ text that each of its values renders as.
        file_name: A pattern for the names of the sources. `{axis}` is a value, and `{axis:text}`
            is `text` if a boolean is true and nothing otherwise.
        language: `"cuda"` or `"c++"`.
        archs: The archs that the points are written for, such as `"80"`, `"90a"` or `"100f"`. They
            are intersected with `--@rules_cuda//cuda:archs`. Without any, the flag alone decides.
        virtual_arch: Compiles the plain archs from this one on in one front-end pass, which is
            faster. The code then sees this arch as `__CUDA_ARCH__`.
        optional: Whether the library may be empty because it suits none of the requested archs.
        copts: Options for the compiler.
        deps: C++ targets with the headers that the template includes.
        memory_mb: What one compile needs. Bazel runs no more at once than fit its memory budget.
        batch: Points that differ only in these axes share a translation unit.
        name_only: Axes that do not reach the template. Points that differ only in them have their
            own file names and share an object.
        compile: A macro to call in place of `cuda_library` or `cc_library`, with `name`, `srcs`,
            `copts`, `deps`, common attributes, and `archs` if there are any.
        signature: The C++ type of the function `symbol`, such as `"void(float*, int)"`. It asks for
            a dispatcher, in the header `<name>.dispatch.h`.
        signature_includes: The headers that `signature` needs, as `"a/b.h"` or `"<vector>"`.
        function: The function that the dispatcher calls, if the template defines one under another
            name than `symbol`. It is rendered like the template: `"run<{{ dtype }}, {{ width }}>"`.
            `.srcs` then has the template's text alone, and other code may link to the function too.
        namespace: The dispatcher's C++ namespace. The default is `name`.
        key: The axes by which the dispatcher finds a point. The default is all of them.
        round_up: Integer axes of the key on which the next larger built value may serve a call.
            The earlier in this list, the more an axis's smallness counts.
        max_points: More points than this fail at once.
        **kwargs: Common attributes, such as `visibility` and `tags`. The compiles take
            `exec_properties` and `exec_compatible_with` from these.
    """
    label = native.package_relative_label(name)
    check(label, unknown("unknown language", [language], _LANGUAGES))
    check(label, type(points) == "list" and count_problem(len(points), max_points))
    check(label, points_problem(points))
    values = axis_values([params_of(point) for point in points])
    check(label, spellings_problem(spellings, values))
    check(label, axis_lists_problem(values, batch = batch, name_only = name_only, key = key or [], round_up = round_up))
    check(label, _settings_problem(points, language, archs, virtual_arch, memory_mb))
    check(label, file_name and pattern_problem(file_name, {a: v for a, v in values.items() if a not in batch}))

    traits = _LANGUAGES[language]
    interface = None
    if signature:
        key = sorted(values if key == None else key)
        namespace = namespace or default_namespace(name)
        check(label, key_problem(values, key, round_up) or namespace_problem(namespace))
        signature = {"includes": traits.includes + signature_includes, "type": signature}
        interface = {
            "key": {axis: type(values[axis][0]) for axis in key},
            "round_up": round_up,
            "signature": signature,
        }
    elif key != None or round_up or namespace or signature_includes or function:
        check(label, "key, round_up, namespace, function and signature_includes describe a dispatcher; set signature too")

    plan = plan_units(
        label = label,
        points = points,
        extension = traits.extension,
        file_name = file_name,
        batch = batch,
        name_only = name_only,
        apart = bool(function),
        archs = archs,
        copts = copts,
        memory_mb = memory_mb,
    )
    helper = helper_attrs(kwargs)
    kernel_sources(
        name = name + ".generate",
        outs = [unit["source"] for unit in plan["units"]],
        spec = json.encode({
            "function": function,
            "identity": identity(name) | {"name_only": name_only},
            "plan": plan,
            "signature": signature,
            "spellings": {
                axis: {value_text(value): text for value, text in spelled.items()}
                for axis, spelled in spellings.items()
            },
        }),
        template = template,
        template_includes = template_includes,
        **helper
    )
    compiling = helper | compile_attrs(kwargs)
    kernel_objects(
        name = name + ".objects",
        archs_flag = traits.archs_flag,
        deps = deps,
        interface = json.encode(interface),
        namespace = namespace,
        optional = optional,
        recipes = _declare_recipes(name, plan["units"], compile or traits.compile, deps, virtual_arch, compiling),
        runtime = [traits.runtime] if interface else [],
        sources = name + ".generate",
        virtual_arch = virtual_arch,
        **compiling
    )
    kernel_link(name = name, public_name = name, deps = [name + ".objects"], common = kwargs)
