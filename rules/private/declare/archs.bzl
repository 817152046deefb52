"""Which code runs on which GPU, and which of several is the best.

This is the only statement of that rule. The build uses it to narrow a library's archs, the
dispatcher gets its results as a table, and the report asks it which points can be reached.

An arch is what code is written for, such as "90a". A GPU is a compute capability, such as 90.
"""

load("@rules_cuda//cuda:defs.bzl", "cuda_archs")
load("//rules/private:providers.bzl", "CodeInfo")
load("//rules/private/support:text.bzl", "distinct", "unknown")

visibility(["//rules/private/...", "//tests/starlark"])

_ANY_LATER = 9999

# NVIDIA promises no binary compatibility for Tegra. These share a major version with other GPUs, but
# no cubins and no family. CUDA 13 renames sm_101 to sm_110.
_TEGRA = [32, 53, 62, 72, 87, 101]

def gpu_of(arch):
    """The first GPU that runs code for `arch`."""
    return int(arch.rstrip("af"))

# The archs that rules_cuda lists, and those that CUDA 13 has added since rules_cuda 0.3.
ARCHS = sorted(distinct(cuda_archs + ["88", "107", "107a", "107f", "110", "110a", "110f"]), key = lambda arch: (gpu_of(arch), arch))

_GPUS = distinct([gpu_of(arch) for arch in ARCHS])

def make_code(kind, arch, virtual = None):
    virtual = virtual or arch
    if kind == "sm" and arch.isdigit() and virtual.endswith("f"):
        arch += "f"  # What is compiled from a family's features runs only in that family.
    return CodeInfo(arch = arch, kind = kind, name = "{}_{}".format(kind, arch), virtual = virtual)

def _is_portable(code):
    """Whether it is PTX that the driver can compile for any later GPU."""
    return code.kind == "compute" and code.arch.isdigit()

def _last_gpu(code):
    first = gpu_of(code.arch)
    if _is_portable(code):
        return _ANY_LATER
    return first if code.arch.endswith("a") or first in _TEGRA else first // 10 * 10 + 9

def _runs_on(code, gpu):
    if gpu in _TEGRA and not _is_portable(code):
        return gpu_of(code.arch) == gpu
    return gpu_of(code.arch) <= gpu and gpu <= _last_gpu(code)

def _rank(code):
    """Cubins come before PTX, then later archs first, then the more specific."""
    return (100000 if code.kind == "sm" else 0) + gpu_of(code.arch) * 10 + {"a": 2, "f": 1}.get(code.arch[-1], 0)

def best_code(codes, gpu):
    """The one of `codes` that a GPU gets, or None if none runs on it."""
    running = sorted([code for code in codes if _runs_on(code, gpu)], key = _rank)
    return running[-1] if running else None

def coverage(codes):
    """How good an object with these codes is for each GPU, known or not.

    Args:
        codes: What the object holds. Without any, it is host code, and runs anywhere.

    Returns:
        A list of (first GPU, last GPU, rank) that do not overlap. A higher rank is better.
    """
    if not codes:
        return [(0, _ANY_LATER, 0)]
    edges = _TEGRA + [gpu + 1 for gpu in _TEGRA]
    for code in codes:
        edges += [gpu_of(code.arch), _last_gpu(code) + 1]
    edges = sorted(distinct(edges))
    ranges = []
    for first, end in zip(edges, edges[1:]):
        best = best_code(codes, first)
        if best and ranges and ranges[-1][1:] == (first - 1, _rank(best)):
            ranges[-1] = (ranges[-1][0], end - 1, _rank(best))
        elif best:
            ranges.append((first, end - 1, _rank(best)))
    return ranges

def winners(rivals):
    """Which of some points with one key a dispatcher returns on at least one GPU, known or not.

    Args:
        rivals: The codes of each point, in the order of declaration. The earlier wins a tie.

    Returns:
        Indices into `rivals`.
    """
    if len(rivals) == 1:
        return [0]
    ranges = [(index, each) for index, codes in enumerate(rivals) for each in coverage(codes)]
    found = []
    for gpu in distinct([edge for _, (first, last, _) in ranges for edge in [first, last + 1]]):
        running = sorted([(-rank, index) for index, (first, last, rank) in ranges if first <= gpu and gpu <= last])
        found += [index for _, index in running[:1]]
    return distinct(found)

def archs_problem(archs, virtual_arch):
    """Checks the attributes of these names.

    Args:
        archs: As the user gave it.
        virtual_arch: As the user gave it.

    Returns:
        A message or None.
    """
    if type(archs) != "list":
        return "archs is {}; expected a list such as [\"80\", \"90a\"]".format(repr(archs))
    virtual = [virtual_arch] if virtual_arch else []
    for arch in archs + virtual:
        if type(arch) == "int":
            return "the arch {0} is a number; write it as a string, \"{0}\"".format(arch)
    return unknown("unknown arch", archs, ARCHS) or \
           unknown("virtual_arch cannot be", virtual, [arch for arch in ARCHS if arch.isdigit()])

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
    for arch in [arch for arch in ARCHS if arch in archs]:
        shares = virtual_arch and arch.isdigit() and int(virtual_arch) <= int(arch)
        virtual = virtual_arch if shares else arch
        codes.append(make_code("sm", arch, virtual))
        if arch.isdigit():
            ptx = make_code("compute", virtual)
    return codes + ([ptx] if ptx else [])

def wanted_gpus(requested):
    """The GPUs that one code of the archs flag asks for: its own, or all those of a family."""
    if requested.arch.endswith("f"):
        return [gpu for gpu in _GPUS if _runs_on(requested, gpu)]
    return [gpu_of(requested.arch)]

def intersect(declared, requested):
    """Keeps the best declared code for each requested GPU, and PTX if PTX is requested.

    Args:
        declared: A point's codes.
        requested: The user's codes. Without any, all the declared ones are kept.

    Returns:
        The codes to compile.
    """
    if not requested:
        return declared
    kept = []
    for wanted in requested:
        kept += [best_code(declared, gpu) for gpu in wanted_gpus(wanted)]
        if wanted.arch.endswith("f"):
            # A request for a family also covers its future GPUs, so keep the machine code that they would run.
            kept.append(best_code([code for code in declared if code.kind == "sm"], _last_gpu(wanted)))
        if _last_gpu(wanted) == _ANY_LATER:
            kept += [code for code in declared if _last_gpu(code) == _ANY_LATER]
    return [code for code in declared if code in kept]

def in_one_object(codes):
    """Leaves out repeats, and a plain cubin beside its family's, since an object has room for one."""
    by_name = {code.name: code for code in codes}
    return [code for code in by_name.values() if code.kind != "sm" or code.name + "f" not in by_name]

def arch_specs(codes):
    """Codes as the `archs` attribute of cuda_library takes them."""
    return ["compute_{}:{}".format(code.virtual, code.name) for code in codes]
