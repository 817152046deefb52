"""The triton_library macro, which declares a target for each stage."""

load("//rules/private/compile:languages.bzl", "DEVICE_ONLY")
load("//rules/private/compile:triton.bzl", "triton_objects")
load("//rules/private/declare:file_names.bzl", "default_names")
load("//rules/private/declare:identity.bzl", "default_namespace")
load("//rules/private/declare:interface.bzl", "encode_interface", "key_fields")
load("//rules/private/declare:open_axes.bzl", "opened")
load("//rules/private/declare:points.bzl", "POINTS_ADVICE", "axis_lists_problem", "axis_values", "points_problem", "settings_problem")
load("//rules/private/declare:product.bzl", "MAX_POINTS", "count_problem")
load("//rules/private/declare:triton.bzl", "cpp_signature", "named_values_problem", "only_variants_problem", "signature_problem", "variants_problem")
load("//rules/private/declare:units.bzl", "plan_units")
load("//rules/private/generate:triton.bzl", "triton_sources")
load("//rules/private/link:linkable.bzl", "kernel_linkable")
load("//rules/private/support:attrs.bzl", "COMMON_ATTRS", "attrs_problem", "helper_attrs", "linkable_attrs", "only", "select_problem")
load("//rules/private/support:text.bzl", "check", "is_select")
load(":link_targets.bzl", "link_targets")

visibility("//rules/...")

def triton_library(
        *,
        name,
        src,
        kernel,
        points,
        signature,
        constants = {},
        variants = {},
        only_variants = [],
        srcs = [],
        deps = [],
        data = [],
        host_modules = ["numpy", "torch"],
        host_values = {},
        skip_pre_hook = False,
        archs = [],
        optional = False,
        may_fail = False,
        memory_mb = None,
        namespace = None,
        key = None,
        key_order = None,
        round_up = [],
        divides = [],
        open_axes = [],
        recorded = [],
        max_points = MAX_POINTS,
        **kwargs):
    """Compiles a Triton kernel for each point, and links the selected ones behind a dispatcher.

    The result needs neither Triton nor Python. It has the targets and flags of a `kernel_library`, and
    goes wherever a device-only one does. See [Triton kernels](triton.md).

    Args:
        name: A target that provides `CcInfo` and `KernelLibraryInfo`, with the header `<name>.dispatch.h`.
        src: The Python file that has the kernel.
        kernel: The kernel's name in that file.
        points: Dicts from axes to [values](templates.md#values), usually from `product`. An axis sets the
            `constexpr` or the compile option of its name. A point may also have `_archs` and `_memory_mb`.
        signature: The [type](triton-reference.md#the-signature) of each parameter that a launch passes,
            in the kernel's order, as in `{"x": "*{{ dtype }}", "width": "i32"}`.
        constants: Values for the other parameters and options. A string is a Python expression, which
            may use the axes and the names of `src`, as in `{"BLOCK": "triton.next_power_of_2(width)"}`.
        variants: [Further patterns of arguments](triton-reference.md#variants) to compile each point for.
        only_variants: Which of the variants that the build chooses to compile, such as `["aligned"]`. The
            default is all. `general` and those of `variants` are always compiled.
        srcs: Further Python files that `src` imports.
        deps: Python libraries that it imports.
        data: Files that it reads when it is imported.
        host_modules: Modules that only its host code uses. The build imports stand-ins for them.
        host_values: What a name in those stands for, if importing `src` depends on it, as in
            `{"torch.__version__": "2.11.0"}`.
        skip_pre_hook: Whether to accept that the `pre_hook` of an `@triton.autotune` configuration never runs.
        archs: The GPUs to compile for, such as `"80"` and `"90"`. They are intersected with
            `--@rules_cuda//cuda:archs`. Without any, the flag alone decides, and without that it is `"80"`.
        optional: As for `kernel_library`.
        may_fail: Whether a point that Triton rejects is left out and listed, rather than failing the build.
        memory_mb: As for `kernel_library`.
        namespace: As for `kernel_library`.
        key: As for `kernel_library`.
        key_order: As for `kernel_library`.
        round_up: As for `kernel_library`.
        divides: As for `kernel_library`.
        open_axes: As for `kernel_library`.
        recorded: As for `kernel_library`.
        max_points: As for `kernel_library`.
        **kwargs: Common attributes, such as `visibility` and `tags`. The compiles take
            `exec_properties` and `exec_compatible_with` from these.
    """
    label = native.package_relative_label(name)
    declared = {"constants": constants, "kernel": kernel, "key": key or [], "only_variants": only_variants, "skip_pre_hook": skip_pre_hook, "variants": variants}
    check(label, attrs_problem(kwargs))
    check(label, select_problem(POINTS_ADVICE, points = points))
    check(label, select_problem(
        "declare a library for each configuration, and choose one with alias(actual = select({...}))",
        divides = divides,
        host_values = host_values,
        key_order = key_order,
        max_points = max_points,
        namespace = namespace,
        open_axes = open_axes,
        recorded = recorded,
        round_up = round_up,
        signature = signature,
        **declared
    ))
    check(label, type(kernel) != "string" and "kernel is {}; expected the name of a kernel of src".format(repr(kernel)))
    check(label, type(points) == "list" and count_problem(len(points), max_points))
    check(label, points_problem(points) or settings_problem(points, "cuda", archs, None, memory_mb))
    check(label, any(["_copts" in point for point in points]) and "a point has _copts, but Triton's options are axes, such as num_warps")
    check(label, signature_problem(signature) or named_values_problem(constants = constants, host_values = host_values, variants = variants))
    check(label, variants_problem(variants, signature) or only_variants_problem(only_variants, signature))
    points = opened(label, points, open_axes = open_axes, recorded = recorded, key = key)
    values = axis_values(points)
    for axis in values:
        check(label, axis in constants and "{} is both an axis and a constant; keep one".format(axis))
    check(label, axis_lists_problem(values, key = key or [], round_up = round_up, divides = divides))
    namespace = namespace or default_namespace(name)
    fields, problem = key_fields(points, values, key = key, key_order = key_order, round_up = round_up, divides = divides, namespace = namespace)
    check(label, problem)

    plan, problem = plan_units(
        name = name,
        points = points,
        name_files = lambda columns, count: default_names(name, columns, count, ".json"),
        split_copts = lambda options: ([], options),
        archs = None if is_select(archs) else archs,
    )
    check(label, problem)

    common = only(kwargs, COMMON_ATTRS)
    common["target_compatible_with"] = common.get("target_compatible_with", []) + DEVICE_ONLY.compatible_with
    helper = helper_attrs(common)
    triton_sources(
        name = name + ".generate",
        declared = json.encode(declared | {"signature": signature.items()}),
        interface = encode_interface(
            values,
            fields,
            declined = None,
            device_only = True,
            divides = divides,
            includes = ["kernelgen/triton.h"],
            round_up = round_up,
            siblings = {},
            signature = cpp_signature(signature),
        ),
        kernel_prefix = namespace,
        module = native.module_name(),
        open_axes = open_axes,
        plan = plan.text,
        public_name = name,
        **helper
    )
    triton_objects(
        name = name + ".objects",
        src = src,
        srcs = srcs,
        archs = archs,
        data = data,
        host_modules = host_modules,
        host_values = json.encode(host_values),
        may_fail = may_fail,
        memory_mb = memory_mb,
        optional = optional,
        sources = name + ".generate",
        deps = deps,
        **(helper | only(common, ["exec_compatible_with", "exec_properties"]))
    )
    kernel_linkable(
        name = name + ".linkable",
        namespace = namespace,
        objects = name + ".objects",
        runtime = [Label("//rules/runtime:triton")],
        **linkable_attrs(common)
    )
    link_targets(name = name, public_name = name, deps = [name + ".linkable"], common = common)
