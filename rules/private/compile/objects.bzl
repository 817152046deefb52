"""The rule that declares a library's objects and its dispatch header, whatever the selection."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("@rules_cuda//cuda:defs.bzl", "CudaArchsInfo")
load("//rules/private:providers.bzl", "KernelSetInfo", "merge_kernel_sets", "share")
load("//rules/private/declare:archs.bzl", "declared_codes", "intersect", "requested_codes")
load("//rules/private/generate:sources.bzl", "KernelSourcesInfo")
load("//rules/private/link:collect.bzl", "collect_aspect", "kernel_sets")
load("//rules/private/link:dispatcher.bzl", "dispatch_header")
load("//rules/private/support:generator.bzl", "GENERATOR_ATTRS")
load("//rules/private/support:text.bzl", "check", "choices", "point_text")
load(":recipe.bzl", "RECIPE_MARK", "compile_unit", "read_recipe", "recipe_aspect")

visibility("//rules/private/...")

def _header_list(ctx, deps):
    file = ctx.actions.declare_file(ctx.label.name + ".headers")
    paths = ctx.actions.args().set_param_file_format("multiline")
    ctx.actions.write(file, paths.add_all(deps.compilation_context.headers))
    return file

def _runtime_of(recipe):
    """What a recipe links besides its own object, such as the CUDA runtime."""
    inputs = recipe[CcInfo].linking_context.linker_inputs.to_list() if CcInfo in recipe else []
    return CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([
        input if RECIPE_MARK not in input.owner.name else cc_common.create_linker_input(
            owner = input.owner,
            user_link_flags = depset(input.user_link_flags),
        )
        for input in inputs
    ], order = "topological")))

def _units(ctx, sources, deps, requested):
    label = sources.identity["label"]
    headers = _header_list(ctx, deps)
    tools = find_cc_toolchain(ctx).all_files
    by_archs = {}
    units = []
    for unit, source, recipe in zip(sources.plan["units"], sources.sources, ctx.attr.recipes):
        archs = tuple(unit["archs"])
        if archs not in by_archs:
            declared = declared_codes(archs, ctx.attr.virtual_arch)
            by_archs[archs] = declared, intersect(declared, requested)
        declared, codes = by_archs[archs]

        compiled = {"object": None}
        if codes or not declared:
            command = read_recipe(recipe)
            if not command:
                check(label, "the compile macro's target {} writes no .o file".format(recipe.label))
            if declared and not command.is_nvcc:
                codes = declared
            compiled = compile_unit(
                ctx,
                command = command,
                source = source,
                codes = codes if declared and command.is_nvcc else [],
                memory_mb = unit["memory_mb"],
                description = json.encode("{} ({})".format(
                    label,
                    "; ".join([point_text(params) for params in unit["members"]]),
                ))[1:-1],
                headers = headers,
                tools = tools,
                keep_names = bool(sources.function) or not sources.signature,
            )
        units.append(struct(codes = codes, declared = declared, members = unit["members"], source = source, **compiled))
    return units

def _kernel_objects_impl(ctx):
    sources = ctx.attr.sources[KernelSourcesInfo]
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    requested = requested_codes(ctx.attr.archs_flag[CudaArchsInfo]) if ctx.attr.archs_flag else []
    units = _units(ctx, sources, deps, requested)
    points = sources.plan["points"]
    chosen = [index for index, point in enumerate(points) if units[point["unit"]].object]
    if not chosen and not ctx.attr.optional:
        check(sources.identity["label"], (
            "none of its code ({}) runs on the archs that --@rules_cuda//cuda:archs asks for ({}); " +
            "add one of them to the flag, or set optional = True to link the library empty"
        ).format(
            choices({code.name: None for unit in units for code in unit.declared}),
            choices([code.name for code in requested]),
        ))

    library = struct(
        identity = sources.identity,
        # Dicts with "params", "file" and "unit".
        points = points,
        # The File for each "file".
        files = sources.files,
        headers = deps.compilation_context.headers,
        # Structs with a `source`, its `members`, the `declared` codes, the `codes` to compile, and
        # what compile_unit returns. If no code is left, `object` is None.
        units = units,
        # The function type, key and headers of the dispatcher, or None.
        interface = json.decode(ctx.attr.interface),
        requested_archs = [code.name for code in requested],
    )
    own = KernelSetInfo(
        owners = [],
        shares = {sources.identity["label"]: share(library, chosen, [])},
        sole = None,
    )
    kernels = merge_kernel_sets([own] + kernel_sets(ctx.attr.deps))
    header = [dispatch_header(ctx, library)] if library.interface else []
    return [
        KernelSetInfo(owners = kernels.owners, shares = kernels.shares, sole = library),
        cc_common.merge_cc_infos(
            direct_cc_infos = header,
            cc_infos = [dep[CcInfo] for dep in ctx.attr.runtime] + [_runtime_of(ctx.attr.recipes[0]), deps],
        ),
    ]

kernel_objects = rule(
    implementation = _kernel_objects_impl,
    attrs = GENERATOR_ATTRS | {
        "archs_flag": attr.label(doc = "rules_cuda's flag, for CUDA only.", providers = [CudaArchsInfo]),
        "deps": attr.label_list(providers = [CcInfo], aspects = [collect_aspect]),
        "interface": attr.string(doc = "The dispatcher, as JSON."),
        "namespace": attr.string(),
        "optional": attr.bool(),
        "recipes": attr.label_list(doc = "One for each unit.", aspects = [recipe_aspect]),
        "runtime": attr.label_list(doc = "What the dispatcher needs.", providers = [CcInfo]),
        "sources": attr.label(providers = [KernelSourcesInfo]),
        "virtual_arch": attr.string(),
        "_compile": attr.label(default = "//rules/compile", executable = True, cfg = "exec"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
