"""Which versions of the CUDA toolkit know which archs. A version is (major, minor), or None if unknown."""

load(":archs.bzl", "ARCHS", "best_code", "declared_codes", "intersect", "wanted_gpus")

visibility(["//rules/private/...", "//tests/starlark"])

_FIRST_KNOWN = {
    (11, 1): ["86"],
    (11, 4): ["87"],
    (11, 8): ["89", "90"],
    (12, 0): ["90a"],
    (12, 8): ["100", "100a", "101", "101a", "120", "120a"],
    (12, 9): ["100f", "101f", "103", "103a", "103f", "120f", "121", "121a", "121f"],
    (13, 0): ["88", "110", "110a", "110f"],
    (13, 4): ["107", "107a", "107f"],
}

_FIRST_UNKNOWN = {
    (11, 0): ["30", "32"],
    (12, 0): ["35", "37"],
    (13, 0): ["50", "52", "53", "60", "61", "62", "70", "72", "101", "101a", "101f"],
}

def toolkit_needed(arch, toolkit):
    """Such as "CUDA 12.8 or later" if `toolkit` does not know `arch`, and otherwise None."""
    later = [version for version, archs in _FIRST_KNOWN.items() if toolkit and toolkit < version and arch in archs]
    earlier = [version for version, archs in _FIRST_UNKNOWN.items() if toolkit and toolkit >= version and arch in archs]
    return "CUDA %d.%d or later" % later[0] if later else "a CUDA before %d.%d" % earlier[0] if earlier else None

def known_archs(toolkit, archs = ARCHS):
    return [arch for arch in archs if not toolkit_needed(arch, toolkit)]

def codes_problem(codes, toolkit):
    """A message for the first of `codes` that the toolkit cannot make, or None."""
    needs = [(code.name, toolkit_needed(arch, toolkit)) for code in codes for arch in [code.arch, code.virtual]]
    unmet = [need for need in needs if need[1]]
    return "%s needs %s, but the toolkit is CUDA %d.%d" % (unmet[0] + toolkit) if unmet else None

def default_codes(toolkit):
    """What nvcc makes when it is given no arch."""
    return declared_codes(["52" if toolkit and toolkit < (13, 0) else "75"], None)

def buildable_codes(archs, virtual_arch, requested, toolkit):
    """Narrows what a point is written for to what the user asks for and the toolkit knows.

    Args:
        archs: The point's.
        virtual_arch: The library's.
        requested: The codes of the archs flag.
        toolkit: Its version.

    Returns:
        The codes, and a message if the user asks for a GPU whose code the toolkit cannot make.
    """
    known = declared_codes(known_archs(toolkit, archs), virtual_arch)
    declared = declared_codes(archs, virtual_arch)
    for wanted in requested:
        for gpu in wanted_gpus(wanted):
            best = best_code(declared, gpu)
            if best and (toolkit_needed(wanted.arch, toolkit) or not best_code(known, gpu)):
                problem = codes_problem([best], toolkit)
                if problem:
                    return [], problem
    return intersect(known, requested), None
