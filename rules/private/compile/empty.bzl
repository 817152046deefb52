"""Tells the user of a library that this build leaves with less code than it declares, or none."""

load("//rules/private/declare:toolkits.bzl", "codes_problem")
load("//rules/private/support:text.bzl", "check", "choices", "distinct", "warn")

visibility("private")

def check_not_empty(label, kinds, cuda, optional):
    """Warns or fails.

    Args:
        label: The library's.
        kinds: Each distinct KindInfo of its units.
        cuda: The CudaSettingsInfo.
        optional: Whether the library may be empty.
    """
    declared = {code.name: code for kind in kinds for code in kind.declared}
    built = {code.name: None for kind in kinds for code in kind.codes}
    unknown = [] if cuda.requested else distinct([
        codes_problem([code], cuda.toolkit)
        for code in declared.values()
        if code.kind == "sm" and code.name not in built and codes_problem([code], cuda.toolkit)
    ])
    if optional or any([kind.job for kind in kinds]):
        warn(label, unknown and "left out of this build: " + "; ".join(unknown))
    elif unknown:
        check(label, "none of its code can be built: {}; set optional = True to link the library empty".format("; ".join(unknown)))
    else:
        check(label, (
            "none of its code ({}) runs on the archs that --@rules_cuda//cuda:archs asks for ({}); " +
            "add one of them to the flag, or set optional = True to link the library empty"
        ).format(choices(declared), choices([code.name for code in cuda.requested])))
