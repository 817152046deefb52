"""cuda_library, with the real rule's two compile actions for each source."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":archs.bzl", "CudaArchsInfo", "parse_specs")
load(":command_lines.bzl", "clang_compile", "nvcc_compile", "nvcc_device_link", "toolchain_flags")
load(":providers.bzl", "CudaInfo", "CudaToolkitInfo")

_TOOLCHAIN = "//cuda:toolchain_type"

_REFUSED = ("--generate-code", "-gencode", "--gpu-architecture", "-arch", "--gpu-code", "-code", "--relocatable-device-code", "-rdc")

def _objects(ctx, job, inputs, pic):
    """Returns the compiled objects, and the device link's, in a list that is empty without `rdc`."""
    cuda = ctx.toolchains[_TOOLCHAIN]
    command = nvcc_compile if cuda.toolchain_identifier == "nvcc" else clang_compile

    def output(stem):
        return ctx.actions.declare_file("_objs/{}/{}{}{}.o".format(ctx.label.name, stem, ".rdc" if ctx.attr.rdc else "", ".pic" if pic else ""))

    def run(mnemonic, arguments, files, object):
        ctx.actions.run(
            executable = cuda.compiler_executable,
            arguments = arguments,
            inputs = depset(files, transitive = [inputs, cuda.all_files]),
            outputs = [object],
            env = {"PATH": job.host_compiler.rpartition("/")[0] + ":/usr/bin:/bin"},
            mnemonic = mnemonic,
        )
        return object

    objects = []
    for source in ctx.files.srcs:
        object = output(source.basename.removesuffix("." + source.extension))
        objects.append(run("CudaCompile", command(ctx, job, source, object, pic), [source], object))
    if not ctx.attr.rdc:
        return depset(), objects
    below = [getattr(dep[CudaInfo], "dlink_rdc_pic_objects" if pic else "dlink_rdc_objects") for dep in ctx.attr.deps if CudaInfo in dep]
    relocatable = depset(objects, transitive = [each for each in below if each])
    linked = output(ctx.label.name + "_dlink")
    arguments = nvcc_device_link(ctx, job, linked, pic) + [file.path for file in relocatable.to_list()]
    return relocatable, objects + [run("CudaDeviceLink", arguments, relocatable.to_list(), linked)]

def _cuda_library_impl(ctx):
    for option in ctx.attr.copts:
        if option.startswith(_REFUSED):
            fail(option, "is not allowed in the copts of a cuda_library")
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    root = ctx.label.workspace_root
    own = CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset(ctx.files.hdrs),
        quote_includes = depset([root or ".", (ctx.bin_dir.path + "/" + root).rstrip("/")]),
    ))
    merged = cc_common.merge_cc_infos(cc_infos = [own] + [dep[CcInfo] for dep in ctx.attr.deps + [ctx.attr._runtime]])
    headers = merged.compilation_context
    toolkit = ctx.toolchains[_TOOLCHAIN].cuda_toolkit[CudaToolkitInfo]
    job = struct(
        arch_specs = parse_specs(";".join(ctx.attr.archs)) or ctx.attr._archs[CudaArchsInfo].arch_specs,
        defines = ctx.attr.local_defines,
        host_compiler = toolchain.compiler_executable,
        host_defines = headers.defines.to_list(),
        includes = headers.includes.to_list(),
        quote_includes = headers.quote_includes.to_list(),
        system_includes = headers.system_includes.to_list(),
        toolchain_flags = toolchain_flags(toolchain, features),
        toolkit = toolkit.path,
        version = (toolkit.version_major, toolkit.version_minor),
    )
    inputs = depset(transitive = [headers.headers, toolchain.all_files])
    (relocatable, objects), (pic_relocatable, pic_objects) = [_objects(ctx, job, inputs, pic) for pic in [False, True]]
    linking_context, outputs = cc_common.create_linking_context_from_compilation_outputs(
        actions = ctx.actions,
        name = ctx.label.name,
        cc_toolchain = toolchain,
        feature_configuration = features,
        compilation_outputs = cc_common.create_compilation_outputs(objects = depset(objects), pic_objects = depset(pic_objects)),
        linking_contexts = [merged.linking_context],
        alwayslink = ctx.attr.alwayslink,
        disallow_dynamic_library = True,
    )
    library = outputs.library_to_link
    archives = [library.static_library, library.pic_static_library] if library else []
    return [
        DefaultInfo(files = depset([archive for archive in archives if archive])),
        CcInfo(compilation_context = headers, linking_context = linking_context),
        CudaInfo(dlink_rdc_objects = relocatable, dlink_rdc_pic_objects = pic_relocatable),
    ]

cuda_library = rule(
    implementation = _cuda_library_impl,
    attrs = {
        "alwayslink": attr.bool(),
        "archs": attr.string_list(),
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "host_copts": attr.string_list(),
        "local_defines": attr.string_list(),
        "ptxasopts": attr.string_list(),
        "rdc": attr.bool(),
        "srcs": attr.label_list(allow_files = [".cc", ".cpp", ".cu"]),
        "_archs": attr.label(default = "//cuda:archs"),
        "_runtime": attr.label(default = "//cuda:runtime"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain() + [_TOOLCHAIN],
)
