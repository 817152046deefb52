"""The kernel_library macro, which declares a target for each stage."""

load("//rules/private/compile:languages.bzl", "DEVICE_ONLY", "LANGUAGES", "device_only_problem")
load("//rules/private/compile:objects.bzl", "kernel_objects")
load("//rules/private/compile:recipes.bzl", "CC_ATTRS", "cc_attrs_problem", "declare_headers", "declare_recipes")
load("//rules/private/compile/compilers:choice.bzl", "split_arch_options")
load("//rules/private/declare:file_names.bzl", "default_names", "pattern_problem", "patterned_names")
load("//rules/private/declare:identity.bzl", "default_namespace")
load("//rules/private/declare:interface.bzl", "encode_interface", "key_fields")
load("//rules/private/declare:open_axes.bzl", "opened")
load(
    "//rules/private/declare:points.bzl",
    "POINTS_ADVICE",
    "axis_lists_problem",
    "axis_values",
    "points_problem",
    "settings_problem",
    "spellings_by_text",
    "spellings_problem",
    "spellings_warning",
)
load("//rules/private/declare:product.bzl", "MAX_POINTS", "count_problem")
load("//rules/private/declare:siblings.bzl", "siblings_problem")
load("//rules/private/declare:units.bzl", "plan_units")
load("//rules/private/generate:sources.bzl", "kernel_sources")
load("//rules/private/link:linkable.bzl", "kernel_linkable")
load("//rules/private/support:attrs.bzl", "COMMON_ATTRS", "attrs_problem", "helper_attrs", "linkable_attrs", "only", "select_problem")
load("//rules/private/support:generator.bzl", "OBJECT_READER")
load("//rules/private/support:text.bzl", "check", "is_select", "unknown", "warn")
load(":link_targets.bzl", "link_targets")

visibility("//rules/...")

def _text_problem(template, generator, template_includes, spellings):
    if (template == None) == (generator == None):
        return "it has {} a template {} a generator; expected one".format(*(("neither", "nor") if template == None else ("both", "and")))
    if type(generator) == "string" and generator.endswith(".py"):
        return "generator is the file {0}; declare kernel_generator(name = \"emit\", src = {0}), and name that".format(repr(generator))
    if generator != None and (template_includes or spellings):
        return "template_includes and spellings are for a template; a generator gets the values as they are"
    return None

def kernel_library(
        *,
        name,
        points,
        template = None,
        generator = None,
        template_includes = [],
        spellings = {},
        file_name = None,
        language = "cuda",
        archs = [],
        virtual_arch = None,
        optional = False,
        may_fail = False,
        shared_bytes = None,
        device_only = False,
        nvrtc = True,
        siblings = {},
        copts = [],
        deps = [],
        memory_mb = None,
        batch = [],
        name_only = [],
        compile = None,
        private_symbols = True,
        state = {},
        signature = None,
        signature_includes = [],
        function = None,
        namespace = None,
        key = None,
        key_order = None,
        round_up = [],
        divides = [],
        declined = None,
        open_axes = [],
        recorded = [],
        max_points = MAX_POINTS,
        **kwargs):
    """Renders a template for each point, compiles each result once, and links the selected ones.

    It also declares `<name>.srcs`, `.manifest`, `.report` and `.compile_commands`, and the flags
    `<name>.select` and `.usage`.

    Args:
        name: A target that provides `CcInfo` and `KernelLibraryInfo`.
        points: Dicts from axes to [values](templates.md#values), usually from `product`. A value is a string,
            an integer, a boolean, a float, None or a tuple of these. A point
            may also have `_archs` and `_memory_mb`, which replace the library's, and `_copts`,
            which follow the library's.
        template: A jinja2 template. Every axis is a variable in it, and `symbol` is a function name
            unique to the point.
        generator: A `kernel_generator`, whose Python function gives each point's text in place of a
            `template`.
        template_includes: The templates that `template` includes, imports or extends.
        spellings: For an axis, the C++ text that each of its values renders as. Spare entries are
            ignored, so libraries can share one table.
        file_name: A pattern for the names of the sources. `{axis}` is a value, and `{axis:text}`
            is `text` if a boolean is true and nothing otherwise.
        language: `"cuda"` or `"c++"`.
        archs: The archs that the points are written for, such as `"80"`, `"90a"` or `"100f"`. They
            are intersected with `--@rules_cuda//cuda:archs`. Without any, the flag alone decides.
        virtual_arch: Compiles the plain archs from this one on in one front-end pass, which is
            faster. The code then sees this arch as `__CUDA_ARCH__`.
        optional: Whether the library may be empty because it suits none of the requested archs, or
            because the compiler rejects all its points.
        may_fail: Whether a point that the compiler [rejects](dispatch.md#points-that-do-not-suit)
            is left out and listed, rather than failing the build.
        shared_bytes: A point's [dynamic shared memory](dispatch.md#points-that-do-not-suit), as a C++
            constant that is rendered like the template: `"sizeof(Storage<{{ width }}>)"`. The point
            is not offered to a GPU that has less.
        device_only: Whether the template defines only a kernel, `extern "C" __global__ void symbol`,
            which the dispatcher launches. No host code is compiled, which is several times faster.
            See [device-only kernels](device-only.md).
        nvrtc: Whether device-only points are compiled with NVRTC, which parses headers once for many
            points. Set it to False for code that only nvcc can take.
        siblings: For a device-only library whose points have [several kernels](device-only.md#several-kernels-in-a-point),
            a dict from the name of each further one to its signature.
        copts: Options for the compiler. The archs of a `-gencode` or `-arch` among them are always
            compiled, beside the others.
        deps: C++ targets with the headers that the template includes.
        memory_mb: What one compile needs. Bazel runs no more at once than fit its memory budget.
        batch: Points that differ only in these axes share a translation unit, so that their
            headers are parsed once. See [what a template may then hold](symbols.md#batches).
        name_only: Axes that do not reach the template. Points that differ only in them have their
            own file names and share an object.
        compile: A macro to call in place of `cuda_library` or `cc_library`, with `name`, `srcs`,
            `copts`, `deps`, common attributes, and `archs` if there are any. It also gets
            `local_defines` and the like, if you set them.
        private_symbols: Whether each object gets its own copy of the inline functions and templates
            that it uses, so that no point runs another's code. See [symbols](symbols.md).
        state: For a variable that the points [may or may not share](symbols.md#variables-in-doubt),
            `"private"` or `"shared"`. A key is its qualified name, or that of a scope around it.
        signature: The C++ type of the function `symbol`, such as `"void(float*, int)"`. It asks for
            a dispatcher, in the header `<name>.dispatch.h`.
        signature_includes: The headers that `signature` needs, as `"a/b.h"` or `"<vector>"`.
        function: The function that the dispatcher calls, if the template defines one under another
            name than `symbol`. It is rendered like the template: `"run<{{ dtype }}, {{ width }}>"`.
            `.srcs` then has the template's text alone, and other code may link to the function too.
        namespace: The dispatcher's C++ namespace. The default is `name`.
        key: The axes by which the dispatcher finds a point. The default is all of them.
        key_order: The order of the key's fields in C++: `"written"` for that of `key`, or
            `"alphabetical"`. It must be set where a caller could mix the two up and still
            compile. Elsewhere the default is alphabetical.
        round_up: Integer axes of the key on which the next larger built value may serve a call.
            The earlier in this list, the more an axis's smallness counts.
        divides: Integer axes of the key on which the largest built value that divides the key's
            serves a call, such as an alignment. They count for less than those of `round_up`.
        declined: A C++ expression in `result`, true if a point has declined a call, such as
            `"result == -1"`. The dispatcher's `call`, and any chain, then try the next candidate.
        open_axes: Axes of a device-only library's key, with numbers or booleans, on which an extension may
            [compile a value that is not listed](compile-missing.md#values-that-were-never-listed).
        recorded: The `RECORDS` of a `kernel_usage`. The values that they have on `open_axes` become points.
        max_points: More points than this fail at once. The default is 10,000.
        **kwargs: Common attributes, such as `visibility` and `tags`. The compiles take
            `exec_properties` and `exec_compatible_with` from these. Also these attributes of
            `cc_library`: `hdrs`, `textual_hdrs`, `includes`, `include_prefix`,
            `strip_include_prefix`, `defines`, `local_defines`, `cxxopts`, `linkopts`, `data`,
            `implementation_deps`, `additional_compiler_inputs` and `additional_linker_inputs`. And
            these of `cuda_library`: `host_copts`, `host_defines`, `host_local_defines`,
            `host_linkopts`, `ptxasopts` and [`rdc`](toolchains.md#device-linking). `linkopts` are for the host's linker. `alwayslink` and
            `linkstatic` are accepted, but points are always linked whole and statically.
    """
    label = native.package_relative_label(name)
    check(label, cc_attrs_problem(kwargs, language) or attrs_problem(kwargs, CC_ATTRS))
    check(label, select_problem(POINTS_ADVICE, points = points))
    check(label, select_problem(
        "declare a library for each configuration, and choose one with alias(actual = select({...}))",
        batch = batch,
        declined = declined,
        device_only = device_only,
        divides = divides,
        nvrtc = nvrtc,
        file_name = file_name,
        function = function,
        key = key,
        key_order = key_order,
        language = language,
        max_points = max_points,
        may_fail = may_fail,
        name_only = name_only,
        namespace = namespace,
        open_axes = open_axes,
        recorded = recorded,
        round_up = round_up,
        siblings = siblings,
        spellings = spellings,
        **({"archs": archs, "virtual_arch": virtual_arch} if compile else {})
    ))
    check(label, _text_problem(template, generator, template_includes, spellings))
    check(label, may_fail and batch and "may_fail does not go with batch, where one point's error would take the others with it; keep one")
    check(label, unknown("unknown language", [language], LANGUAGES))
    check(label, type(points) == "list" and count_problem(len(points), max_points))
    check(label, points_problem(points))
    check(label, spellings_problem(spellings))
    check(label, open_axes and not (device_only and nvrtc) and "open_axes are compiled at run time by NVRTC; set device_only = True, and leave nvrtc on")
    points = opened(label, points, open_axes = open_axes, recorded = recorded, key = key, spellings = spellings, name_only = name_only)
    values = axis_values(points)
    spellings = spellings_by_text(spellings, values)
    warn(label, spellings_warning(spellings, values))
    check(label, axis_lists_problem(values, batch = batch, name_only = name_only, key = key or [], round_up = round_up, divides = divides))
    check(label, settings_problem(points, language, archs, virtual_arch, memory_mb))
    check(label, file_name and pattern_problem(file_name, {a: v for a, v in values.items() if a not in batch}))

    fields = []
    if signature:
        namespace = namespace or default_namespace(name)
        fields, problem = key_fields(points, values, key = key, key_order = key_order, round_up = round_up, divides = divides, namespace = namespace)
        check(label, problem)
    elif key != None or key_order or round_up or divides or declined or namespace or signature_includes or function:
        check(label, "key, key_order, round_up, divides, declined, namespace, function and signature_includes describe a dispatcher; set signature too")

    check(label, device_only and device_only_problem(
        language = language,
        signature = signature,
        function = function,
        virtual_arch = virtual_arch,
        rdc = kwargs.get("rdc"),
        batched = batch and nvrtc,
    ))
    check(label, siblings_problem(siblings, device_only))
    traits = DEVICE_ONLY if device_only else LANGUAGES[language]
    uses_nvrtc = device_only and nvrtc

    def name_files(columns, count):
        if file_name:
            return patterned_names(file_name, columns, count, traits.extensions[0], None if compile else traits.extensions)
        return default_names(name, columns, count, traits.extensions[0])

    # cuda_library refuses options that name archs, so the compile stage adds them itself.
    uses_rules_cuda = language == "cuda" and not compile
    split_copts = split_arch_options if uses_rules_cuda else (lambda options: ([], options))
    arch_options, copts = split_copts(copts)
    plan, problem = plan_units(
        name = name,
        points = points,
        name_files = name_files,
        split_copts = split_copts,
        archs = None if is_select(archs) else archs,
        batch = batch,
        name_only = name_only,
        apart = bool(function),
    )
    check(label, problem)

    common = only(kwargs, COMMON_ATTRS)
    if not compile:
        common["target_compatible_with"] = common.get("target_compatible_with", []) + traits.compatible_with
    helper = helper_attrs(common)
    compiling = helper | only(common, ["exec_compatible_with", "exec_properties"])

    headers = declare_headers(name = name + ".interface", attrs = kwargs, deps = deps, helper = linkable_attrs(common))
    implementation_deps = kwargs.get("implementation_deps") or []
    compile_deps = headers + (deps if is_select(deps) else list(deps or [])) + implementation_deps
    recipes = declare_recipes(
        name = name,
        plan = plan,
        language = language,
        compile = compile,
        attrs = kwargs,
        copts = copts,
        deps = compile_deps,
        virtual_arch = virtual_arch,
        helper = compiling,
    )
    kernel_sources(
        name = name + ".generate",
        outs = recipes.sources,
        device_only = device_only,
        function = function,
        generator = generator,
        interface = encode_interface(
            values,
            fields,
            declined = declined or None,
            device_only = device_only,
            divides = divides,
            round_up = round_up,
            siblings = siblings,
        ),
        kernel_prefix = namespace if device_only else "",
        language = language,
        module = native.module_name(),
        name_only = name_only,
        open_axes = open_axes,
        plan = plan.text,
        public_name = name,
        shared_bytes = str(shared_bytes) if type(shared_bytes) == "int" else shared_bytes,
        signature = signature,
        signature_includes = traits.includes + signature_includes,
        spellings = {"{}={}".format(axis, value): text for axis in spellings for value, text in spellings[axis].items()},
        template = template,
        template_includes = template_includes,
        **helper
    )
    kernel_objects(
        name = name + ".objects",
        arch_options = arch_options,
        archs = archs,
        cuda = traits.settings,
        deps = compile_deps,
        inputs = kwargs.get("additional_compiler_inputs"),
        device_only = device_only,
        may_fail = may_fail,
        memory_mb = memory_mb,
        nvrtc = Label("//rules:nvrtc") if uses_nvrtc else None,
        nvrtc_worker = Label("//codegen:nvrtc_worker") if uses_nvrtc else None,
        object_reader = OBJECT_READER if kwargs.get("rdc") else None,
        optional = optional,
        private_symbols = private_symbols,
        rdc = kwargs.get("rdc"),
        sources = name + ".generate",
        state = state,
        virtual_arch = virtual_arch,
        **(recipes.attrs | compiling)
    )
    kernel_linkable(
        name = name + ".linkable",
        deps = deps,
        headers = headers,
        implementation_deps = implementation_deps,
        namespace = namespace,
        objects = name + ".objects",
        runtime = [traits.runtime] if signature else [],
        **linkable_attrs(common)
    )
    link_targets(name = name, public_name = name, deps = [name + ".linkable"], common = common)
