"""The rule that works out how each unit of a library is compiled, whatever the selection."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private:providers.bzl", "DeviceLinkCommandInfo", "KernelObjectsInfo", "KernelSourcesInfo", "KindInfo", "ObjectInfo")
load("//rules/private/compile/compilers:choice.bzl", "adapter_for")
load("//rules/private/declare:archs.bzl", "archs_problem", "declared_codes")
load("//rules/private/declare:state.bzl", "state_problem")
load("//rules/private/support:cc.bzl", "assembler_of", "cc_tools")
load("//rules/private/support:line_info.bzl", "LINE_INFO_ATTRS", "wants_line_info")
load("//rules/private/support:text.bzl", "check", "warn")
load(":action.bzl", "COMPILE_ATTRS", "compile_unit", "memory_claim")
load(":codes.bzl", "unit_codes")
load(":cuda_settings.bzl", "CudaSettingsInfo", "NO_CUDA")
load(":device.bzl", "DEVICE_ATTRS", "compile_device_unit", "device_job", "uses_nvrtc")
load(":empty.bzl", "check_not_empty")
load(":fingerprint.bzl", "FINGERPRINT_ATTRS", "fingerprint")
load(":inputs.bzl", "declared_headers", "fixed_inputs", "search_options")
load(":job.bzl", "SharedInfo", "describe", "recipe_job")
load(":kit_part.bzl", "nvrtc_part")
load(":recipe.bzl", "RECIPE_MARK", "compile_command", "device_link_command", "recipe_aspect", "runtime_of")
load(":scan.bzl", "empty_bundle")

visibility("//rules/private")

def _header_list(ctx, ending, headers):
    file = ctx.actions.declare_file(ctx.label.name + ending)
    ctx.actions.write(file, ctx.actions.args().set_param_file_format("multiline").add_all(headers))
    return file

def _shared(ctx, sources, declared, cc):
    toolchain = cc["cc_toolchain"]
    options = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts
    sanitizers = [option for option in options if option.startswith(("-fsanitize", "-fno-sanitize"))]
    return SharedInfo(
        defines = depset(transitive = [dep[CcInfo].compilation_context.defines for dep in ctx.attr.deps]).to_list(),
        folder = ctx.label.name,
        header_list = _header_list(ctx, ".headers", declared),
        headers = depset(declared),
        inputs = depset(ctx.files.inputs, transitive = [toolchain.all_files]),
        label = sources.identity.label,
        may_fail = ctx.attr.may_fail,
        memory_mb = ctx.attr.memory_mb,
        names = "untouched" if ctx.attr.device_only or not ctx.attr.private_symbols else "keep" if sources.linked_by_name else "hide",
        relocatable = ctx.attr.rdc,
        sanitizers = sanitizers + [option for option in options if sanitizers and option == "-fno-omit-frame-pointer"],
        scanner = ctx.attr._scanner[DefaultInfo].files_to_run,
        state = ",".join(["{}={}".format(*entry) for entry in sorted(ctx.attr.state.items())]),
        tools = {"--assembler": "\t".join(assembler_of(cc).argv), "--ld": toolchain.ld_executable, "--objcopy": toolchain.objcopy_executable},
        wrapper = ctx.attr._wrapper[DefaultInfo].files_to_run,
    )

def _codes(ctx, label, cuda, adapter, archs, own_options, recipe_options):
    """Returns the codes to compile, and the declared ones."""
    if cuda.lto and "code=lto_" in " ".join(recipe_options):
        check(label, "--@rules_cuda//cuda:archs has {}, but points cannot be optimised at link time; ask for {}, or give the library archs".format(
            cuda.lto[0],
            cuda.lto[0].replace("lto", "sm"),
        ))
    codes, problem = unit_codes(
        adapter = adapter,
        archs = archs,
        virtual_arch = ctx.attr.virtual_arch,
        own_options = list(own_options),
        recipe_options = recipe_options,
        requested = cuda.requested,
        toolkit = cuda.toolkit,
    )
    check(label, problem)
    return codes, declared_codes(archs, ctx.attr.virtual_arch)

def _device_link(ctx, label, recipe, adapter, codes, tools):
    """The fields of DeviceLinkCommandInfo that the units of a recipe have in common."""
    command = adapter.name == "nvcc" and device_link_command(recipe)
    check(label, not command and "rdc = True needs nvcc, and a rule that links device code as cuda_library does; the compiler is " + adapter.name)
    objects = {file.path: file for file in command.inputs.to_list() if file.extension == "o" and file.path in command.argv}
    return {
        "argv": [word for word in adapter.archs.split(command.argv)[1] if word not in objects] + adapter.archs.write(codes),
        "called": [file for file in objects.values() if RECIPE_MARK not in file.owner.name],
        "checked": ctx.attr.private_symbols,
        "env": command.env,
        "inputs": tools,
        "object": command.object,
        "reader": ctx.attr.object_reader[DefaultInfo].files_to_run,
    }

def _kinds(ctx, sources, declared, cuda):
    """Returns the KindInfo of each recipe, and the library's `kit_part`."""
    label = sources.identity.label
    cc = cc_tools(ctx)
    host = cc_common.get_tool_for_action(feature_configuration = cc["feature_configuration"], action_name = "c++-compile")
    compilers = {host: cc["cc_toolchain"].compiler} | cuda.compilers
    tools = depset(transitive = [cc["cc_toolchain"].all_files, cuda.files])
    shared = _shared(ctx, sources, declared.keys(), cc)

    # Caches for the loop below. Most recipes of a library have the same archs and the same compiler.
    known_codes = {}
    fingerprints = {}
    bundles = {}
    all_headers = None
    fixed = None

    kinds = []
    for source, index in zip(sources.sources, ctx.attr.recipe_indices):
        if index < len(kinds):
            continue
        unit, recipe = source.unit, ctx.attr.recipes[index]
        command = compile_command(recipe)
        check(label, not command and "the compile macro's target {} writes no .o file".format(recipe.label))
        adapter = adapter_for(command.argv, source.file.path, compilers)
        programs = adapter.programs(command.argv)
        if programs not in fingerprints:
            name = "{}.compilers/{}".format(ctx.label.name, "%x" % (hash(repr(programs)) & 0xffffffff))
            fingerprints[programs] = fingerprint(ctx, name, programs, command.env, tools)
            warn(label, adapter.loses and "the ruleset does not know the compiler {}, so {}".format(command.argv[0], adapter.loses))

        argv = [word.replace(command.object, "%{object}").replace(source.file.path, "%{source}") for word in command.argv]
        argv += adapter.line_info(argv) if wants_line_info(ctx) else []
        recipe_options, argv = adapter.archs.split(argv) if adapter.archs else ([], argv)
        own_options = ctx.attr.arch_options + unit.arch_options
        question = adapter, tuple(ctx.attr.archs if unit.archs == None else unit.archs), tuple(own_options), tuple(recipe_options)
        if question not in known_codes:
            known_codes[question] = _codes(ctx, label, cuda, *question)
        codes, declared_for = known_codes[question]
        arch_options = adapter.archs.write(codes) if adapter.archs else own_options

        if not fixed or ctx.attr.recipes_differ:
            fixed = fixed_inputs(command, source.file, declared, fixed)
        search, plain = ([], argv) if adapter.loses else search_options(command, argv, fixed)
        is_built = bool(codes or not declared_for)
        with_nvrtc = uses_nvrtc(ctx, adapter, cuda, plain)
        if is_built and ctx.attr.device_only:
            check(label, not (codes and adapter.archs and cuda.fatbinary) and "device_only needs a rules_cuda toolchain, and nvcc or clang as the compiler")
        if with_nvrtc and not all_headers:
            all_headers = struct(files = command.headers, listing = _header_list(ctx, ".all_headers", command.headers))
        kinds.append(KindInfo(
            argv = argv + arch_options,
            codes = codes,
            compiler = adapter.name,
            declared = declared_for,
            detail = struct(
                device = device_job(ctx, sources, cc, cuda, all_headers if with_nvrtc else None) if ctx.attr.device_only else None,
                device_link = _device_link(ctx, label, recipe, adapter, codes, tools) if ctx.attr.rdc and is_built else None,
                for_nvrtc = struct(argv = plain, search = search) if with_nvrtc else None,
            ),
            job = recipe_job(
                ctx,
                shared,
                adapter = adapter,
                argv = plain if ctx.attr.device_only else plain + arch_options,
                bundle = None if declared else empty_bundle(ctx, search, bundles),
                env = command.env,
                fingerprint = fingerprints[programs],
                inputs = fixed.files,
                search = search,
            ) if is_built else None,
        ))
    return kinds, all_headers and nvrtc_part(ctx, sources, kinds, shared, all_headers)

def _object(ctx, kind, source):
    job, device, device_link = kind.job, kind.detail.device, kind.detail.device_link
    claim = memory_claim(max([claim or job.shared.memory_mb for claim in source.unit.claims]))
    if device:
        file, costs, rejections = compile_device_unit(ctx, job, source, claim, device, kind.codes)
        task = None
    else:
        file, costs, rejections, task = compile_unit(ctx, job, source, claim)
    return ObjectInfo(
        costs = costs,
        device_link = device_link and DeviceLinkCommandInfo(description = describe(job, source), **device_link),
        file = file,
        kind = kind,
        rejections = rejections,
        source = source,
        task = task,
    )

def _kernel_objects_impl(ctx):
    sources = ctx.attr.sources[KernelSourcesInfo]
    label = sources.identity.label
    check(label, archs_problem(ctx.attr.archs, ctx.attr.virtual_arch))
    check(label, ctx.attr.memory_mb < 0 and "memory_mb is {}; expected a positive integer".format(ctx.attr.memory_mb))
    check(label, state_problem(ctx.attr.state, ctx.attr.private_symbols and not ctx.attr.device_only))
    cuda = ctx.attr.cuda[CudaSettingsInfo] if ctx.attr.cuda else NO_CUDA
    headers = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    kinds, kit_part = _kinds(ctx, sources, declared_headers(ctx, headers, cuda), cuda)
    check_not_empty(label, kinds, cuda, ctx.attr.optional)
    return [
        KernelObjectsInfo(
            compile = _object,
            headers = headers,
            kinds = [kinds[index] for index in ctx.attr.recipe_indices],
            kit_part = kit_part,
            may_fail = ctx.attr.may_fail,
            optional = ctx.attr.optional,
            requested_archs = [code.name for code in cuda.requested],
            sources = sources,
        ),
        runtime_of(ctx.attr.recipes[0]),
    ]

kernel_objects = rule(
    doc = "Its CcInfo links what the objects need, but not the objects.",
    implementation = _kernel_objects_impl,
    attrs = COMPILE_ATTRS | DEVICE_ATTRS | FINGERPRINT_ATTRS | LINE_INFO_ATTRS | {
        "arch_options": attr.string_list(doc = "The options among the library's `copts` that name archs."),
        "archs": attr.string_list(),
        "cuda": attr.label(doc = "For the language cuda only.", providers = [CudaSettingsInfo]),
        "deps": attr.label_list(providers = [CcInfo]),
        "inputs": attr.label_list(doc = "Further inputs of each compile.", allow_files = True),
        "may_fail": attr.bool(),
        "memory_mb": attr.int(),
        "object_reader": attr.label(doc = "With `rdc` only.", executable = True, cfg = "exec"),
        "optional": attr.bool(),
        "private_symbols": attr.bool(),
        "rdc": attr.bool(),
        "recipe_indices": attr.int_list(doc = "For each unit, the one of `recipes` that has its options."),
        "recipes": attr.label_list(doc = "In the order of their own units.", aspects = [recipe_aspect]),
        "recipes_differ": attr.bool(doc = "Whether each may have other tools."),
        "sources": attr.label(providers = [KernelSourcesInfo]),
        "state": attr.string_dict(),
        "virtual_arch": attr.string(),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
