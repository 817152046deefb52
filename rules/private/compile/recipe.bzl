"""Compiles a unit with the command line of the target that its compile macro declared.

That target, the recipe, is analysed but never built. Its rule (cuda_library, say) owns the
toolchain and the flags. Issuing its action again adds what the rule lacks: a memory claim, archs
narrowed to the user's, pruning of unused headers, and //rules/compile around the compiler.
"""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

visibility("//rules/private/...")

# In the name of every recipe, and of the helpers that its macro declares.
RECIPE_MARK = ".compile/"

RecipeInfo = provider(
    "How a unit is compiled.",
    fields = {
        "actions": "list of Action: those that write an object.",
        "headers": "depset of File: the headers that they may read.",
    },
)

def _object_of(action):
    for file in action.outputs.to_list():
        if file.extension == "o":
            return file
    return None

def _recipe_aspect_impl(target, ctx):
    if RECIPE_MARK not in target.label.name:
        return []
    helpers = [
        helper[RecipeInfo]
        for attribute in ["srcs", "deps"]
        for helper in getattr(ctx.rule.attr, attribute, [])
        if RecipeInfo in helper
    ]
    own_headers = [target[CcInfo].compilation_context.headers] if CcInfo in target else []
    return [RecipeInfo(
        actions = [action for action in target.actions if _object_of(action)] +
                  [action for helper in helpers for action in helper.actions],
        headers = depset(transitive = own_headers + [helper.headers for helper in helpers]),
    )]

recipe_aspect = aspect(implementation = _recipe_aspect_impl, attr_aspects = ["srcs", "deps"])

def read_recipe(recipe):
    """Finds the compile action, preferring position-independent code.

    Args:
        recipe: A target with `recipe_aspect` applied.

    Returns:
        What `compile_unit` takes as `command`, or None if the recipe compiles nothing.
    """
    actions = recipe[RecipeInfo].actions
    if not actions:
        return None
    action = ([action for action in actions if ".pic." in _object_of(action).basename] or actions)[0]
    argv = action.argv
    return struct(
        argv = argv,
        env = action.env,
        inputs = depset(transitive = [action.inputs, recipe[RecipeInfo].headers]),
        is_nvcc = argv[0].rpartition("/")[2] == "nvcc",
        object = _object_of(action),
    )

def _without_option(argv, option):
    """Drops each `option` and the value after it."""
    if option not in argv:
        return argv
    return [arg for arg, before in zip(argv, [""] + argv) if option != arg and option != before]

def compile_unit(ctx, *, command, source, codes, memory_mb, description, headers, tools, keep_names):
    """Declares the action that compiles one unit.

    Args:
        ctx: Of a rule with the attribute `_compile`.
        command: The result of `read_recipe`.
        source: The unit's source.
        codes: The codes that replace those in nvcc's command line, if any.
        memory_mb: What to claim from Bazel's budget, if not 0. It is no part of the action's key.
        description: Names the unit's points if the compile fails.
        headers: A file that lists the declared headers.
        tools: A depset of further inputs.
        keep_names: Whether other code may link to the unit's template instantiations.

    Returns:
        A dict with the `object`, the `cost` file that measures the compile, and the compiler's `argv`.
    """
    stem = "{}/{}".format(ctx.label.name, source.basename.rpartition(".")[0])
    object, unused, cost = [ctx.actions.declare_file(stem + end) for end in [".o", ".unused", ".cost"]]

    argv = _without_option(command.argv, "-MF")
    writes_depfile = command.is_nvcc or len(argv) != len(command.argv)
    argv = [arg.replace(command.object.path, object.path) for arg in argv if arg != "-MD"]
    if codes:
        argv = _without_option(argv, "-gencode")
        for code in codes:
            argv += ["-gencode", "arch={},code={}".format(code.virtual, code.name)]

    args = ctx.actions.args().use_param_file("@%s").set_param_file_format("multiline")
    args.add("--description", description).add("--source", source).add("--object", object)
    args.add("--unused", unused).add("--cost", cost)
    if writes_depfile:
        args.add("--headers", headers)
    args.add("--compiler", "nvcc" if command.is_nvcc else "other")
    args.add("--names", "keep" if keep_names else "hide")
    args.add("--").add_all(argv)

    # Bazel calls resource_set(os, input count), and takes no closure: a dict's `get` stands in.
    claim = {"cpu": 1, "memory": memory_mb}
    ctx.actions.run(
        executable = ctx.executable._compile,
        arguments = [args],
        env = command.env,
        inputs = depset([source, headers], transitive = [command.inputs, tools]),
        outputs = [object, unused, cost],
        unused_inputs_list = unused,
        resource_set = {"linux": claim, "osx": claim}.get if memory_mb else None,
        mnemonic = "KernelCompile",
        progress_message = "Compiling kernel " + source.basename,
        toolchain = None,
    )
    return {"argv": argv, "cost": cost, "object": object}
