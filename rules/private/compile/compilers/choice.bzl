"""Chooses the adapter for a command line."""

load("//rules/private/support:text.bzl", "is_select")
load(":adapter.bzl", "last_value")
load(":clang.bzl", "CLANG")
load(":host.bzl", "HOST")
load(":nvcc.bzl", "NVCC")
load(":other.bzl", "OTHER")

visibility(["//rules/private/...", "//tests/starlark"])

# A rule of the user's own may run a compiler that belongs to no toolchain. Only its name says what it is.
_PROGRAMS = {"clang": "clang", "clang++": "clang", "g++": "gcc", "gcc": "gcc", "nvcc": "nvcc"}

_HOST_LANGUAGES = ["c", "c++", "cc", "cpp", "cxx", "C"]

def _language(argv, source):
    """The value of the last -x, or else the source's extension."""
    joined = [word[2:] for word in argv if word.startswith("-x") and len(word) > 2]
    apart = [last_value(argv, ["-x"])] if "-x" in argv else []
    return ([source.rpartition(".")[2]] + joined + apart)[-1]

def adapter_for(argv, source, compilers):
    """Returns an AdapterInfo.

    Args:
        argv: A compiler's command line.
        source: The path of what it compiles.
        compilers: For the path of each toolchain's compiler, what the toolchain says that it is:
            "nvcc", "clang", "gcc" or something else.

    Returns:
        The adapter.
    """
    kind = compilers.get(argv[0]) or _PROGRAMS.get(argv[0].rpartition("/")[2])
    if kind == "nvcc":
        return NVCC
    language = _language(argv, source)
    if kind == "clang" and language in ["cu", "cuda"]:
        return CLANG

    # For host code, the C++ toolchain's list of the files that it read can be trusted, since Bazel's
    # own C++ rules rely on it.
    return HOST if (kind or argv[0] in compilers) and language in _HOST_LANGUAGES else OTHER

def split_arch_options(copts):
    """Returns the options that name archs, in any known compiler's words, and the others.

    Args:
        copts: As the user gave them. A select() cannot be looked into.

    Returns:
        Two lists.
    """
    if is_select(copts) or not copts:
        return [], copts
    for_nvcc, others = NVCC.archs.split(copts)
    for_clang, others = CLANG.archs.split(others)
    return for_nvcc + for_clang, others

def read_arch_options(options, toolkit):
    """Reads the first result of `split_arch_options`.

    Args:
        options: That result.
        toolkit: Its version, which decides what -arch=all means.

    Returns:
        A list of CodeInfo, and a message or None.
    """
    for_nvcc, for_clang = NVCC.archs.split(options)
    first, first_problem = NVCC.archs.read(for_nvcc, toolkit)
    second, second_problem = CLANG.archs.read(for_clang, toolkit)
    return first + second, first_problem or second_problem
