"""Turns the command line that rules_cuda has for nvcc into options for NVRTC.

NVRTC is a library and compiles no host code, so it needs less than an AdapterInfo.
"""

load(":adapter.bzl", "SearchOptionInfo", "split_options")

visibility(["//rules/private/...", "//tests/starlark"])

# Options that NVRTC has no use for, because they name files or are for the host's compiler.
# The argument after each is its value, and is dropped too.
_DROPPED_WITH_VALUE = ["-MF", "-Xcompiler", "--compiler-options", "-Xlinker", "-c", "-ccbin", "-o", "-x"]
_DROPPED = ("-O", "--dopt", "-dopt", "--expt-", "--extended-lambda", "--frandom-seed", "--allow-unsupported", "-allow-unsupported")

def nvrtc_options(argv):
    """Keeps what changes the device code. NVRTC itself refuses an option that it does not know.

    Args:
        argv: nvcc's command line, without the options that name archs or folders of headers.

    Returns:
        A list of options.
    """
    named, others = split_options(argv[1:], _DROPPED_WITH_VALUE + ["-D", "-U", "-include", "-std", "-Xptxas", "--dopt"])
    options = ["-default-device", "--no-cache", "-Xptxas=-v"]
    for name, _, value in [option.partition("=") for option in named]:
        if name in ["-D", "-U"]:
            options.append(name + value)
        elif name in ["-include", "-std", "-Xptxas"]:
            options.append("{}={}".format(name.replace("-include", "--pre-include"), value))
    return options + [word for word in others if word != "-g" and not word.startswith(_DROPPED)]

def nvrtc_search(search):
    """Does the same for the options that say where headers are.

    Args:
        search: A list of SearchOptionInfo.

    Returns:
        Another. NVRTC has only -I, so system folders come last.
    """
    system = [each.folder for each in search if each.words[0].startswith("-isystem")]
    folders = [each.folder for each in search if each.folder not in system] + system

    # nvcc looks for CCCL's headers by itself. Bazel 9 gives the toolkit's folder as -I, not -isystem.
    folders += [folder + "/cccl" for folder in folders if folder.endswith("/include")]
    return [SearchOptionInfo(folder = folder, optional = folder != ".", words = ["-I" + folder]) for folder in folders]
