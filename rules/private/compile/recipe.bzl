"""Reads the command line of a unit from its recipe.

A recipe is the cuda_library, the cc_library or the user's own target that has a unit's source in
its `srcs`. Its rule owns the toolchain and the options, and the compile stage issues its action
again, with what that rule lacks. So no recipe is built. Units that differ only in their source
share the recipe of the first.
"""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//rules/private/support:cc.bzl", "linking_info")

visibility("//rules/private")

# This text is in the name of every recipe target, and of any helper target that a user's `compile`
# macro declares for one.
RECIPE_MARK = ".compile/"

_KINDS_OF_FOLDER = ["external_includes", "includes", "quote_includes", "system_includes"]

_RecipeInfo = provider(
    "What a recipe and its helpers would do.",
    fields = {
        "actions": "list of Action: those that write an object.",
        "contexts": "list of CompilationContext: the headers that they may read.",
    },
)

CommandInfo = provider(
    "One action of a recipe.",
    fields = {
        "argv": "list of string",
        "env": "dict",
        "folders": "depset of string: where its deps and the toolkit have their headers.",
        "headers": "depset of File: those headers.",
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
    own = [target[CcInfo].compilation_context] if CcInfo in target else []
    return [_RecipeInfo(
        actions = [action for action in target.actions if _object_of(action)] +
                  [action for helper in helpers for action in helper.actions],
        contexts = own + [context for helper in helpers for context in helper.contexts],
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
    contexts = recipe[_RecipeInfo].contexts
    headers = depset(transitive = [context.headers for context in contexts])
    return CommandInfo(
        argv = argv,
        env = action.env,
        folders = depset(transitive = [getattr(context, kind, depset()) for context in contexts for kind in _KINDS_OF_FOLDER]),
        headers = headers,
        inputs = depset(transitive = [action.inputs, headers]),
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
