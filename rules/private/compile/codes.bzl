"""Decides which device code a unit's object holds."""

load("//rules/private/compile/compilers:choice.bzl", "read_arch_options")
load("//rules/private/declare:archs.bzl", "declared_codes", "in_one_object", "make_code")
load("//rules/private/declare:toolkits.bzl", "buildable_codes", "codes_problem", "default_codes")

visibility(["//rules/private/...", "//tests/starlark"])

def unit_codes(*, adapter, archs, virtual_arch, own_options, recipe_options, requested, toolkit):
    """The compiler is then told exactly these, so that the manifest and the dispatcher are right.

    Args:
        adapter: The compiler's AdapterInfo.
        archs: What the unit is written for. Without any, its recipe decides.
        virtual_arch: The library's.
        own_options: The arch options among the unit's `copts`. Their codes are always compiled.
        recipe_options: The arch options on the recipe's command line.
        requested: The codes of the archs flag.
        toolkit: Its version.

    Returns:
        A list of CodeInfo, which is empty for host code and if no declared arch is wanted. Then
        a message, or None.
    """
    if archs:
        codes, problem = buildable_codes(archs, virtual_arch, requested, toolkit if adapter.archs else None)
    elif adapter.archs:
        codes, problem = adapter.archs.read(recipe_options, toolkit)

        # For clang, rules_cuda turns a request for PTX into one for a cubin.
        codes += [code for code in requested if code.kind == "compute" and make_code("sm", code.arch) in codes]
    else:
        return [], None
    if not adapter.archs:
        return codes and declared_codes(archs, virtual_arch), problem

    own, own_problem = read_arch_options(own_options, toolkit)
    if codes or not archs:
        codes = (codes + own) or requested or default_codes(toolkit)
    return in_one_object(adapter.archs.made(codes)), problem or own_problem or codes_problem(codes, toolkit)
