"""Turns the command line that rules_cuda has for nvcc into options for NVRTC.

NVRTC is a library and compiles no host code, so it needs less than an AdapterInfo.
"""

load(":adapter.bzl", "SearchOptionInfo")

visibility(["//rules/private/...", "//tests/starlark"])

# The tables have nvcc's names without their dashes. These take a value, which NVRTC wants in the same word.
_SHARED = """
    D define-macro U undefine-macro std maxrregcount ftz prec-div prec-sqrt fmad rdc relocatable-device-code
    Ofc Ofast-compile opt-info optimization-info split-compile diag-error diag-suppress diag-warn brief-diag
    brief-diagnostics jtd jump-table-density device-stack-protector Xcudafe
"""

# These take a value, and have another form for NVRTC.
_TRANSLATED = "include pre-include Xptxas ptxas-options Werror"

# These say nothing of a cubin. They name files, or are for the host's tools, the fat binary or nvcc's own running.
_IDLE_WITH_VALUE = """
    c o x MF MT ccbin compiler-bindir Xcompiler compiler-options Xlinker linker-options Xarchive archive-options
    Xnvlink nvlink-options Xfatbin fatbin-options compress-mode t threads split-compile-extended O optimize dopt
    frandom-seed l library L library-path cudart cudadevrt default-stream m machine keep-dir time
    static-global-template-stub device-entity-has-hidden-visibility ftemplate-backtrace-limit
"""
_IDLE = """
    g debug pg profile m64 expt-relaxed-constexpr expt-extended-lambda extended-lambda allow-unsupported-compiler
    no-compress noeh no-exceptions objtemp objdir-as-tempdir keep save-temps v verbose res-usage resource-usage jobserver
    Wno-deprecated-gpu-targets Wdefault-stream-launch Wext-lambda-captures-this
"""
_IDLE_ERRORS = ["cross-execution-space-call", "default-stream-launch", "ext-lambda-captures-this"]

# These bear on a cubin or on its messages, and NVRTC has nothing like them.
_LACKING = """
    ftemplate-depth sanitize e entries optf options-file keep-device-functions src-in-ptx source-in-ptx no-align-double
    nohdinitlist no-host-device-initializer-list nohdmoveforward no-host-device-move-forward astoolspatch
    compile-as-tools-patch reloc-ptx relocatable-ptx forward-unknown-to-host-compiler forward-unknown-opts
    Wreorder Wmissing-launch-bounds Wno-deprecated-declarations
"""

def _spellings(table):
    return {dashes + name: None for name in table.replace("\n", " ").split(" ") if name for dashes in ["-", "--"]}

_WITH_VALUE = _spellings(" ".join([_SHARED, _TRANSLATED, _IDLE_WITH_VALUE]))
_DROPPED = _spellings(_IDLE + _IDLE_WITH_VALUE)
_ONLY_FOR_NVCC = _spellings(_LACKING)

def _translated(option):
    """NVRTC's words for one option, with None for what it lacks."""
    name, _, value = option.partition("=")
    if name in _DROPPED or name.rstrip("0123456789") in ["-O", "-t"] or name.startswith("-L"):
        return []
    if name in ["-D", "-U"]:
        return [name + value]
    if name in ["-include", "--pre-include"]:
        return ["--pre-include=" + each for each in value.split(",")]
    if name in ["-Xptxas", "--ptxas-options"]:
        return ["-Xptxas=" + each for each in value.split(",")]
    if name in ["-Werror", "--Werror"]:
        kinds = [kind for kind in value.split(",") if kind not in _IDLE_ERRORS]
        if kinds == ["all-warnings"]:
            return ["-Xcudafe=--promote_warnings", "-Xptxas=--warning-as-error"]  # What nvcc passes on.
        return [None for _ in kinds]
    return [None if name in _ONLY_FOR_NVCC else option]

def nvrtc_options(argv):
    """Keeps what changes the device code. NVRTC itself refuses an option that neither compiler knows.

    Args:
        argv: nvcc's command line, without the options that name archs or folders of headers.

    Returns:
        A list of options, or None if only nvcc can do what they ask for.
    """
    joined = []
    for word in argv[1:]:
        joined.append("{}={}".format(joined.pop(), word) if joined and joined[-1] in _WITH_VALUE else word)
    options = [word for option in joined for word in _translated(option)]
    return None if None in options else ["-default-device", "--no-cache", "-Xptxas=-v"] + options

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
