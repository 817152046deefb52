"""The little that the rules ask of the C++ toolchain."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("//rules/private/...")

TABLE_ATTRS = {"_table": attr.label(default = "//rules/runtime:table", providers = [CcInfo])}

def cc_tools(ctx):
    """The arguments that most functions of cc_common take, for a rule with the C++ toolchain."""
    toolchain = find_cc_toolchain(ctx)
    return {
        "actions": ctx.actions,
        "cc_toolchain": toolchain,
        "feature_configuration": cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features + ["thin_lto"],
        ),
    }

def assembler_of(tools):
    """The `argv`, `env` and `files` of the toolchain's assembler, without an input or an output."""
    action = {"action_name": "assemble", "feature_configuration": tools["feature_configuration"]}
    variables = cc_common.create_compile_variables(cc_toolchain = tools["cc_toolchain"], feature_configuration = tools["feature_configuration"])
    return struct(
        argv = [cc_common.get_tool_for_action(**action)] + cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        env = cc_common.get_environment_variables(variables = variables, **action),
        files = tools["cc_toolchain"].all_files,
    )

def header_info(tools, name, header):
    """A CcInfo that makes a generated header includable by its path from its repository's root."""
    context, _ = cc_common.compile(name = name + ".header", public_hdrs = [header], **tools)
    return CcInfo(compilation_context = context)

def compile_tables(ctx, tools, sources):
    """Returns the objects of generated sources that include only the runtime's table.h."""
    _, outputs = cc_common.compile(
        name = ctx.label.name,
        srcs = sources,
        compilation_contexts = [ctx.attr._table[CcInfo].compilation_context],
        user_compile_flags = ["-std=c++17"],
        disallow_nopic_outputs = True,
        **tools
    )
    return outputs.pic_objects

def archive(tools, name, objects):
    """Makes a library of position-independent objects.

    All of them are linked, referenced or not, so that a kernel may register itself.

    Args:
        tools: The result of `cc_tools`.
        name: The archive is `lib<name>.lo`.
        objects: At least one.

    Returns:
        A LibraryToLink.
    """
    files = depset(objects)
    _, outputs = cc_common.create_linking_context_from_compilation_outputs(
        name = name,
        compilation_outputs = cc_common.create_compilation_outputs(objects = files, pic_objects = files),
        alwayslink = True,
        disallow_dynamic_library = True,
        **tools
    )
    return outputs.library_to_link

def linker_input(ctx, library):
    return cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]))

def linking_info(inputs):
    """A CcInfo that links `inputs`, in their order."""
    return CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset(inputs, order = "topological")))

def runfiles_of(ctx, targets):
    return ctx.runfiles().merge_all([target[DefaultInfo].default_runfiles for target in targets])
