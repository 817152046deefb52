"""Reads the command line of a unit from its recipe.

A recipe is the cuda_library, the cc_library or the user's own target that has a unit's source in
its `srcs`. It is analysed but never built. Its rule owns the toolchain and the options, and the
compile stage issues its action again, with what that rule lacks.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/support:cc.bzl", "linking_info")

visibility("//rules/private")

# In the name of every recipe, and of the helpers that its macro declares.
RECIPE_MARK = ".compile/"

_RecipeInfo = provider(
    "What a recipe and its helpers would do.",
    fields = {
        "actions": "list of Action: those that write an object.",
        "headers": "depset of File: the headers that they may read.",
    },
)

CommandInfo = provider(
    "One action of a recipe.",
    fields = {
        "argv": "list of string",
        "env": "dict",
        "headers": "depset of File: those of its deps and of the toolkit.",
        "inputs": "depset of File",
        "object": "string: the path of the output, as `argv` has it.",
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
        helper[_RecipeInfo]
        for attribute in ["srcs", "deps"]
        for helper in getattr(ctx.rule.attr, attribute, [])
        if _RecipeInfo in helper
    ]
    own_headers = [target[CcInfo].compilation_context.headers] if CcInfo in target else []
    return [_RecipeInfo(
        actions = [action for action in target.actions if _object_of(action)] +
                  [action for helper in helpers for action in helper.actions],
        headers = depset(transitive = own_headers + [helper.headers for helper in helpers]),
    )]

recipe_aspect = aspect(implementation = _recipe_aspect_impl, attr_aspects = ["srcs", "deps"])

def _command(recipe, wanted):
    """Of the actions whose words are `wanted`, it prefers one that makes position-independent code."""
    found = None
    for action in recipe[_RecipeInfo].actions:
        argv = action.argv
        if wanted(argv) and (not found or "-fPIC" in argv):
            found = action, argv
    if not found:
        return None
    action, argv = found
    return CommandInfo(
        argv = argv,
        env = action.env,
        headers = recipe[_RecipeInfo].headers,
        inputs = depset(transitive = [action.inputs, recipe[_RecipeInfo].headers]),
        object = _object_of(action).path,
    )

def compile_command(recipe):
    """The CommandInfo that compiles the source of a target with `recipe_aspect`, or None."""
    return _command(recipe, lambda argv: "-dlink" not in argv)

def device_link_command(recipe):
    """The CommandInfo of nvcc's device link in a target with `recipe_aspect`, or None."""
    return _command(recipe, lambda argv: "-dlink" in argv)

def runtime_of(recipe):
    """A CcInfo with what a recipe links besides its own object, such as the CUDA runtime."""
    inputs = recipe[CcInfo].linking_context.linker_inputs.to_list() if CcInfo in recipe else []
    return linking_info([
        input if RECIPE_MARK not in input.owner.name else cc_common.create_linker_input(
            owner = input.owner,
            user_link_flags = depset(input.user_link_flags),
        )
        for input in inputs
    ])
