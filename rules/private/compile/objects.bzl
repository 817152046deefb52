"""The rule that declares an object for each unit of a library, whatever the selection."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "KernelObjectsInfo", "KernelSourcesInfo", "ObjectInfo")
load("//rules/private/compile/compilers:choice.bzl", "adapter_for")
load("//rules/private/declare:archs.bzl", "archs_problem", "declared_codes")
load("//rules/private/declare:toolkits.bzl", "codes_problem")
load("//rules/private/support:cc.bzl", "cc_tools")
load("//rules/private/support:text.bzl", "check", "choices", "distinct", "warn")
load(":action.bzl", "SharedInfo", "WRAPPER_ATTRS", "compile_unit")
load(":codes.bzl", "unit_codes")
load(":cuda_settings.bzl", "CudaSettingsInfo", "NO_CUDA")
load(":recipe.bzl", "read_recipe", "recipe_aspect", "runtime_of")

visibility("//rules/private")

def _header_list(ctx, headers):
    file = ctx.actions.declare_file(ctx.label.name + ".headers")
    ctx.actions.write(file, ctx.actions.args().set_param_file_format("multiline").add_all(headers))
    return file

def _objects(ctx, sources, headers, cuda):
    label = sources.identity.label
    tools = cc_tools(ctx)
    host = cc_common.get_tool_for_action(feature_configuration = tools["feature_configuration"], action_name = "c++-compile")
    compilers = {host: tools["cc_toolchain"].compiler} | cuda.compilers
    shared = SharedInfo(
        headers = _header_list(ctx, headers),
        inputs = depset(ctx.files.inputs, transitive = [tools["cc_toolchain"].all_files]),
        label = label,
        names = "untouched" if not ctx.attr.private_symbols else "keep" if sources.linked_by_name else "hide",
    )

    known = {}  # Most units of a library have the same archs.
    losses = {}
    objects = []
    for source, recipe in zip(sources.sources, ctx.attr.recipes):
        unit = source.unit
        command = read_recipe(recipe)
        check(label, not command and "the compile macro's target {} writes no .o file".format(recipe.label))
        adapter = adapter_for(command.argv, source.file.path, compilers)
        losses[command.argv[0]] = adapter.loses
        recipe_options, argv = adapter.archs.split(command.argv) if adapter.archs else ([], command.argv)

        archs = ctx.attr.archs if unit.archs == None else unit.archs
        own_options = ctx.attr.arch_options + unit.arch_options
        question = adapter.name, tuple(archs), tuple(own_options), tuple(recipe_options)
        if question not in known:
            if cuda.lto and "code=lto_" in " ".join(recipe_options):
                check(label, "--@rules_cuda//cuda:archs has {}, but points cannot be optimised at link time; ask for {}, or give the library archs".format(
                    cuda.lto[0],
                    cuda.lto[0].replace("lto", "sm"),
                ))
            codes, problem = unit_codes(
                adapter = adapter,
                archs = archs,
                virtual_arch = ctx.attr.virtual_arch,
                own_options = own_options,
                recipe_options = recipe_options,
                requested = cuda.requested,
                toolkit = cuda.toolkit,
            )
            check(label, problem)
            known[question] = codes, declared_codes(archs, ctx.attr.virtual_arch)
        codes, declared = known[question]

        file, cost = None, None
        if codes or not declared:
            argv = argv + (adapter.archs.write(codes) if adapter.archs else own_options)
            memory_mb = max([claim or ctx.attr.memory_mb for claim in unit.claims])
            file, cost = compile_unit(ctx, shared, source = source, command = command, adapter = adapter, argv = argv, memory_mb = memory_mb)
        objects.append(ObjectInfo(argv = argv, codes = codes, compiler = adapter.name, cost = cost, declared = declared, file = file, source = source))

    for program, loss in losses.items():
        warn(label, loss and "the ruleset does not know the compiler {}, so {}".format(program, loss))
    return objects

def _check_archs(ctx, label, objects, cuda):
    declared = {code.name: code for object in objects for code in object.declared}
    built = {code.name: None for object in objects for code in object.codes}
    unknown = [] if cuda.requested else distinct([
        codes_problem([code], cuda.toolkit)
        for code in declared.values()
        if code.kind == "sm" and code.name not in built and codes_problem([code], cuda.toolkit)
    ])
    if ctx.attr.optional or any([object.file for object in objects]):
        warn(label, unknown and "left out of this build: " + "; ".join(unknown))
    elif unknown:
        check(label, "none of its code can be built: {}; set optional = True to link the library empty".format("; ".join(unknown)))
    else:
        check(label, (
            "none of its code ({}) runs on the archs that --@rules_cuda//cuda:archs asks for ({}); " +
            "add one of them to the flag, or set optional = True to link the library empty"
        ).format(choices(declared), choices([code.name for code in cuda.requested])))

def _kernel_objects_impl(ctx):
    sources = ctx.attr.sources[KernelSourcesInfo]
    label = sources.identity.label
    check(label, archs_problem(ctx.attr.archs, ctx.attr.virtual_arch))
    check(label, ctx.attr.memory_mb < 0 and "memory_mb is {}; expected a positive integer".format(ctx.attr.memory_mb))
    cuda = ctx.attr.cuda[CudaSettingsInfo] if ctx.attr.cuda else NO_CUDA
    headers = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    objects = _objects(ctx, sources, headers, cuda)
    _check_archs(ctx, label, objects, cuda)
    return [
        KernelObjectsInfo(
            headers = headers,
            objects = objects,
            requested_archs = [code.name for code in cuda.requested],
            sources = sources,
        ),
        runtime_of(ctx.attr.recipes[0]),
    ]

kernel_objects = rule(
    doc = "Its CcInfo links what the objects need, but not the objects.",
    implementation = _kernel_objects_impl,
    attrs = WRAPPER_ATTRS | {
        "arch_options": attr.string_list(doc = "The options among the library's `copts` that name archs."),
        "archs": attr.string_list(),
        "cuda": attr.label(doc = "For the language cuda only.", providers = [CudaSettingsInfo]),
        "deps": attr.label_list(providers = [CcInfo]),
        "inputs": attr.label_list(doc = "Further inputs of each compile.", allow_files = True),
        "memory_mb": attr.int(),
        "optional": attr.bool(),
        "private_symbols": attr.bool(),
        "recipes": attr.label_list(doc = "One for each unit.", aspects = [recipe_aspect]),
        "sources": attr.label(providers = [KernelSourcesInfo]),
        "virtual_arch": attr.string(),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
