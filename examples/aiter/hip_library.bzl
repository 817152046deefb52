"""The least that kernel_library's `compile` takes: a rule with an action that writes an object."""

load("@hipcc//:path.bzl", "HIPCC")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("private")

# For target_compatible_with.
NEEDS_HIPCC = [] if HIPCC else ["@platforms//:incompatible"]

def _hip_library_impl(ctx):
    if not HIPCC:
        fail("hipcc is neither on PATH nor in /opt/rocm/bin; install it, or pass --//aiter:platform=host")
    headers = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    object = ctx.actions.declare_file(ctx.label.name + ".o")
    args = ctx.actions.args().add_all(["-x", "hip", "-O2", "-fPIC"] + ctx.attr.copts)
    args.add_all(headers.quote_includes, before_each = "-iquote")
    args.add_all(headers.includes, before_each = "-I")
    args.add_all(headers.system_includes, before_each = "-isystem")
    args.add_all(headers.defines, format_each = "-D%s")
    args.add_all("-c", ctx.files.srcs).add("-o", object)
    ctx.actions.run(
        executable = HIPCC,
        arguments = [args],
        inputs = depset(ctx.files.srcs, transitive = [headers.headers]),
        outputs = [object],
        env = {"HIP_PLATFORM": "amd", "PATH": "/usr/bin:/bin"},
        mnemonic = "HipCompile",
    )

    # kernel_library passes these flags on to whatever links the objects.
    runtime = cc_common.create_linker_input(
        owner = ctx.label,
        user_link_flags = ["-L{}/lib".format(HIPCC.rsplit("/", 2)[0]), "-lamdhip64"],
    )
    return [
        DefaultInfo(files = depset([object])),
        CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([runtime]))),
    ]

hip_library = rule(
    doc = "Compiles one source with the machine's hipcc.",
    implementation = _hip_library_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "srcs": attr.label_list(allow_files = True),
    },
)
