"""Which code runs on which GPU.

This is the only statement of that rule: the build uses it to intersect archs, and the dispatcher
gets its results in the table.

A code is a cubin (`sm_90`) or PTX (`compute_90`), with the virtual arch that it is compiled from.
"""

load("@rules_cuda//cuda:defs.bzl", "cuda_archs")
load("//rules/private/support:text.bzl", "unknown")

visibility("//rules/private/...")

_ANY_LATER = 9999

def _number(arch):
    return int(arch.rstrip("af"))

KNOWN_GPUS = sorted({_number(arch): None for arch in cuda_archs})

def _code(virtual, kind, arch):
    number = _number(arch)
    if arch.endswith("a"):
        highest = number
    elif kind == "sm" or arch.endswith("f"):
        highest = number // 10 * 10 + 9
    else:
        highest = _ANY_LATER
    return struct(
        name = "{}_{}".format(kind, arch),
        virtual = "compute_" + virtual,
        lowest = number,
        highest = highest,
        # Cubins come before PTX, then later archs first, then the more specific.
        rank = (100000 if kind == "sm" else 0) + number * 10 + {"a": 2, "f": 1}.get(arch[-1], 0),
    )

def archs_problem(archs, virtual_arch):
    if type(archs) != "list":
        return "archs is {}; expected a list such as [\"80\", \"90a\"]".format(repr(archs))
    return unknown("unknown arch", archs, cuda_archs) or virtual_arch and unknown(
        "virtual_arch cannot be",
        [virtual_arch],
        [arch for arch in cuda_archs if arch.isdigit()],
    )

def declared_codes(archs, virtual_arch):
    """A cubin for each arch, and PTX for the GPUs that come after the latest plain one.

    Args:
        archs: Such as ["80", "90a"].
        virtual_arch: If set, the plain archs from this one on are compiled from it.

    Returns:
        The codes, in an order that does not depend on that of `archs`.
    """
    codes = []
    ptx = None
    for arch in [arch for arch in cuda_archs if arch in archs]:
        shares = virtual_arch and arch.isdigit() and int(virtual_arch) <= int(arch)
        virtual = virtual_arch if shares else arch
        codes.append(_code(virtual, "sm", arch))
        if arch.isdigit():
            ptx = _code(virtual, "compute", virtual)
    return codes + ([ptx] if ptx else [])

def requested_codes(archs_info):
    """The codes that rules_cuda's `archs` flag asks for."""
    return [
        _code(spec.stage1_arch, "compute" if target.virtual else "sm", target.arch)
        for spec in archs_info.arch_specs
        for target in spec.stage2_archs
    ]

def intersect(declared, requested):
    """Keeps the best declared code for each requested GPU, and PTX if PTX is requested.

    Args:
        declared: A point's codes. Without any, it takes the requested ones.
        requested: The user's codes. Without any, all the declared ones are kept.

    Returns:
        The codes to compile.
    """
    if not declared or not requested:
        return declared or requested
    kept = []
    for wanted in requested:
        running = [code for code in declared if code.lowest <= wanted.lowest and wanted.lowest <= code.highest]
        kept += sorted(running, key = lambda code: code.rank)[-1:]
        if wanted.highest == _ANY_LATER:
            kept += [code for code in declared if code.highest == _ANY_LATER]
    return [code for code in declared if code in kept]

def arch_specs(codes):
    """Codes as the `archs` attribute of cuda_library takes them."""
    return ["{}:{}".format(code.virtual, code.name) for code in codes]
