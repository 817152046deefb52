"""cuda_library, with the real rule's two compile actions for each source."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":archs.bzl", "CudaArchsInfo", "parse_specs")

_MODE_FLAGS = {
    "dbg": ["-O0", "-g"],
    "fastbuild": ["-O0", "-Xcompiler", "-g1"],
    "opt": ["-O2", "-DNDEBUG", "--dopt", "on"],
}

def _compile(ctx, toolchain, headers, source, pic):
    output = ctx.actions.declare_file("_objs/{}/{}{}.o".format(
        ctx.label.name,
        source.basename.removesuffix("." + source.extension),
        ".pic" if pic else "",
    ))
    args = ctx.actions.args().add_all(["-x", "cu"])
    for spec in parse_specs(";".join(ctx.attr.archs)) or ctx.attr._archs[CudaArchsInfo].arch_specs:
        for target in spec.stage2_archs:
            kind = "sm" if target.gpu else "compute"
            args.add("-gencode", "arch=compute_{},code={}_{}".format(spec.stage1_arch, kind, target.arch))
    args.add("-ccbin", toolchain.compiler_executable)
    args.add_all(depset(transitive = [headers.quote_includes, headers.includes]), before_each = "-I")
    args.add_all(headers.system_includes, before_each = "-isystem")
    args.add_all(headers.defines, before_each = "-D")
    args.add_all(["-Xcompiler", "-fPIC"] if pic else [])
    args.add_all(_MODE_FLAGS[ctx.var["COMPILATION_MODE"]] + ctx.attr.copts)
    args.add_all(["--expt-relaxed-constexpr", "--extended-lambda", "--frandom-seed=" + output.path])
    args.add("-c", source).add("-o", output)
    ctx.actions.run(
        executable = ctx.file._nvcc,
        arguments = [args],
        inputs = depset(
            [source],
            transitive = [headers.headers, toolchain.all_files, ctx.attr._compiler.files],
        ),
        outputs = [output],
        env = {"PATH": toolchain.compiler_executable.rpartition("/")[0] + ":/usr/bin:/bin"},
        mnemonic = "CudaCompile",
        progress_message = "Compiling %{input}",
    )
    return output

def _cuda_library_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    own = CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset(ctx.files.hdrs),
        quote_includes = depset([".", ctx.bin_dir.path] + [
            prefix + ctx.label.workspace_root
            for prefix in ["", ctx.bin_dir.path + "/"]
            if ctx.label.workspace_root
        ]),
    ))
    merged = cc_common.merge_cc_infos(
        cc_infos = [own] + [dep[CcInfo] for dep in ctx.attr.deps + [ctx.attr._runtime]],
    )
    objects, pic_objects = [
        depset([_compile(ctx, toolchain, merged.compilation_context, f, pic) for f in ctx.files.srcs])
        for pic in [False, True]
    ]
    linking_context, outputs = cc_common.create_linking_context_from_compilation_outputs(
        actions = ctx.actions,
        name = ctx.label.name,
        cc_toolchain = toolchain,
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        compilation_outputs = cc_common.create_compilation_outputs(
            objects = objects,
            pic_objects = pic_objects,
        ),
        linking_contexts = [merged.linking_context],
        alwayslink = ctx.attr.alwayslink,
        disallow_dynamic_library = True,
    )
    library = outputs.library_to_link
    archives = [library.static_library, library.pic_static_library] if library else []
    return [
        DefaultInfo(files = depset([archive for archive in archives if archive])),
        CcInfo(compilation_context = merged.compilation_context, linking_context = linking_context),
    ]

cuda_library = rule(
    implementation = _cuda_library_impl,
    attrs = {
        "alwayslink": attr.bool(),
        "archs": attr.string_list(),
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "srcs": attr.label_list(allow_files = [".cc", ".cpp", ".cu"]),
        "_archs": attr.label(default = ":archs"),
        "_compiler": attr.label(default = "@cuda//:compiler"),
        "_nvcc": attr.label(default = "@cuda//:bin/nvcc", allow_single_file = True),
        "_runtime": attr.label(default = ":runtime"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
