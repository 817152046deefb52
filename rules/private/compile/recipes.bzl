"""Declares a library's recipes, and gives each attribute of cc_library and cuda_library its place."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_cuda//cuda:defs.bzl", "cuda_archs")
load("//rules/private/declare:archs.bzl", "arch_specs", "declared_codes")
load("//rules/private/support:attrs.bzl", "only")
load("//rules/private/support:text.bzl", "is_select")
load(":languages.bzl", "LANGUAGES")
load(":recipe.bzl", "RECIPE_MARK")

visibility("//rules/private")

# Attributes that must reach the library's users too. They go to a cc_library that the points depend on.
_EXPORTED = [
    "additional_linker_inputs",
    "data",
    "defines",
    "hdrs",
    "host_defines",
    "host_linkopts",
    "include_prefix",
    "includes",
    "linkopts",
    "strip_include_prefix",
    "textual_hdrs",
]

# Attributes that only change how the points are compiled.
_LOCAL = ["cxxopts", "host_copts", "host_local_defines", "local_defines", "ptxasopts", "rdc"]

CC_ATTRS = _EXPORTED + _LOCAL + ["additional_compiler_inputs", "alwayslink", "implementation_deps", "linkstatic"]

def cc_attrs_problem(attrs, language):
    if "srcs" in attrs:
        return "a kernel_library has no srcs; put them in a cc_library or a cuda_library, and name that in deps"
    given = [name for name in ["ptxasopts", "rdc"] if attrs.get(name) and language == "c++"]
    return "{} is for the language cuda, but the language is c++".format(given[0]) if given else None

def _folded(attrs, names):
    """Adds each attribute in `names` to the one that it maps to, for a rule that has only that one."""
    result = {name: value for name, value in attrs.items() if name not in names}
    for name, other in names.items():
        if name in attrs:
            result[other] = result.get(other, []) + attrs[name]
    return result

def declare_headers(*, name, attrs, deps, helper):
    """Declares the cc_library with a library's own `hdrs`, `defines`, `linkopts` and so on.

    Args:
        name: Of that target.
        attrs: The `**kwargs` of kernel_library.
        deps: The library's.
        helper: Common attributes.

    Returns:
        A list with that target, or an empty one if it would have nothing.
    """
    exported = _folded(only(attrs, _EXPORTED), {"host_defines": "defines", "host_linkopts": "linkopts"})
    if not exported:
        return []
    cc_library(name = name, deps = deps, linkstatic = True, **(exported | only(attrs, ["toolchains"]) | helper))
    return [name]

def declare_recipes(*, name, plan, language, compile, attrs, copts, deps, virtual_arch, helper):
    """Declares a recipe for each group of units that have the same options.

    Args:
        name: Of the library.
        plan: Its PlanInfo.
        language: The attribute of that name.
        compile: The attribute of that name.
        attrs: The `**kwargs` of kernel_library.
        copts: The library's.
        deps: All that the template may include.
        virtual_arch: The attribute of that name.
        helper: Common attributes.

    Returns:
        A struct with `attrs`, the attributes of kernel_objects that describe the recipes, and with their `sources`.
    """
    options = _folded(only(attrs, _LOCAL) | {"copts": copts}, {"cxxopts": "copts", "host_local_defines": "local_defines"})
    if language == "c++":
        options = only(_folded(options, {"host_copts": "copts"}), ["copts", "local_defines"])
    if not compile:
        options |= only(attrs, ["toolchains"] + (["additional_compiler_inputs"] if language == "c++" else []))
    copts = options.pop("copts")

    # A user's `compile` macro might treat each name or source differently, so there each unit is a group.
    groups = range(len(plan.paths)) if compile else plan.unit_settings
    indices = {}
    names, sources = [], []
    for path, number, group in zip(plan.paths, plan.unit_settings, groups):
        if group in indices:
            continue
        indices[group] = len(names)
        names.append(name + RECIPE_MARK + path.rpartition("/")[2].rpartition(".")[0])
        sources.append(path)

        # The compile stage writes the arch options itself. So archs that rules_cuda does not know,
        # and would refuse, can be left out of the recipe.
        taken = [arch for arch in plan.settings[number].archs or [] if compile or arch in cuda_archs]
        codes = declared_codes(taken, None if is_select(virtual_arch) else virtual_arch)
        own = {"copts": copts + plan.copts[number], "deps": deps} | ({"archs": arch_specs(codes)} if codes else {})
        (compile or LANGUAGES[language].rule)(name = names[-1], srcs = [path], **(own | options | helper))
    return struct(
        attrs = {"recipe_indices": [indices[group] for group in groups], "recipes": names, "recipes_differ": bool(compile)},
        sources = sources,
    )
