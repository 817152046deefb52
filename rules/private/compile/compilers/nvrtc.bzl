"""Turns the command line that rules_cuda has for nvcc or clang into options for NVRTC.

NVRTC is a library and compiles no host code, so it needs less than an AdapterInfo.
"""

load(":adapter.bzl", "split_options")

visibility(["//rules/private/...", "//tests/starlark"])

_SEARCH_PATHS = ["-I", "-iquote", "-isystem"]

# These, with their values, are for the host's compiler or name files.
_DROPPED_WITH_VALUE = ["-MF", "-Xcompiler", "--compiler-options", "-Xlinker", "-c", "-ccbin", "-o", "-x"]
_DROPPED = ("-O", "--dopt", "-dopt", "--expt-", "--extended-lambda", "--frandom-seed", "--allow-unsupported", "-allow-unsupported")

def nvrtc_options(argv):
    """Keeps what changes the device code. NVRTC itself refuses an option that it does not know.

    Args:
        argv: nvcc's command line, without arch options.

    Returns:
        A list of options.
    """
    named, others = split_options(argv[1:], _SEARCH_PATHS + _DROPPED_WITH_VALUE + ["-D", "-U", "-include", "-std", "-Xptxas", "--dopt"])
    options = ["-default-device", "--no-cache", "-Xptxas=-v"]
    late = []
    for name, _, value in [option.partition("=") for option in named]:
        if name == "-isystem":
            # nvcc looks for CCCL's headers by itself. System folders come after all others.
            late += ["-I" + value, "-I{}/cccl".format(value)]
        elif name in ["-I", "-iquote", "-D", "-U"]:
            options.append(name.replace("-iquote", "-I") + value)
        elif name in ["-include", "-std", "-Xptxas"]:
            options.append("{}={}".format(name.replace("-include", "--pre-include"), value))
    return options + [word for word in others if word != "-g" and not word.startswith(_DROPPED)] + late
