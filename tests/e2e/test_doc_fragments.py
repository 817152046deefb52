"""The reference pages show fragments. Each is put into the code that its page takes for granted."""

import pytest
from test_docs import BLOCK

KERNEL = 'template = "k.cu.j2", archs = ["80"]'
NORM = f'{KERNEL}, points = product(dtype = ["fp32"], width = [64])'
SCHEMA = 'schema = "(x: dtype[rows, width]) -> dtype[rows, width]"'


@pytest.fixture
def fragments(module):
    def read(page, language):
        text = (module.root.parent / "ruleset/docs" / page).read_text()
        blocks = BLOCK.findall(text)
        return [code for kind, action, _, code in blocks if kind == language and not action]

    return read


@pytest.fixture(autouse=True)
def empty_files(package):
    for name in "k.cu.j2", "gemm.cu.j2", "shared.cu", "README.md", "LICENSE", "src/acme/a.py":
        package.write(name, "")


def library(name, signature, rest):
    return f"kernel_library(name = {name!r}, signature = {signature!r}, {rest})"


def user(*deps):
    return f'cc_library(name = "use", srcs = ["use.cc"], linkstatic = True, deps = {list(deps)})'


def test_dispatch(package, fragments):
    gemm, shared_bytes, chain = fragments("dispatch.md", "starlark")
    [choice] = fragments("dispatch.md", "cpp")
    package.write("problem.h", "#pragma once\nstruct Problem { int m, n, k; };\n")
    package.write(
        "use.cc",
        f'#include "./gemm.dispatch.h"\ncudaError_t f(const Problem& problem) {{ {choice} }}',
    )
    rest = f'{KERNEL}, hdrs = ["problem.h"], signature_includes = ["./problem.h"]'
    back_end = f"{KERNEL}, points = product(tile = [(1, 2)], stages = [2]), {shared_bytes}"
    package.declare(
        gemm.replace("...", rest),
        chain.replace('name = "gemm"', 'name = "chain"'),
        *(library(name, "cudaError_t()", back_end) for name in ("gemm_sm90a", "gemm_sm80")),
        user(":gemm"),
    )
    package.build(":use")
    package.build(":chain", "--nobuild")


def test_a_chain_of_device_only_points(package, fragments):
    [chain] = fragments("device-only.md", "cpp")
    includes, _, launchers = chain.replace('"pkg/', '"./').partition("\n\n")
    package.write(
        "use.cc",
        f"""{includes}
float *a, *b;
unsigned tiles, multiprocessors, bytes, maps, shape, aligned;
cudaStream_t stream;
void f() {{ {launchers} }}
""",
    )
    by_dtype = f'{KERNEL}, device_only = True, points = product(dtype = ["bf16"])'
    package.declare(
        library("hopper", "void(unsigned, unsigned)", by_dtype),
        library("portable", "void(float*, float*, unsigned)", by_dtype),
        'kernel_chain(name = "gemm", backends = {"hopper": ":hopper", "portable": ":portable"})',
        user(":gemm", ":hopper", ":portable"),
    )
    package.build(":use", "--@rules_cuda//cuda:archs=sm_80")


def test_ops(package, fragments):
    op, dtypes, derived, layouts, launch, gradients, independent = fragments("ops.md", "starlark")
    forward, _, backward = gradients.partition("\n")
    schema = "(x: dtype[rows, width], weight: dtype[width], eps: float) -> dtype[rows, width]"
    whole, _, summed = independent.replace("rms_norm", "split").partition("\n")
    tiles = 'points = [{"width": 64, "tile": (8, 8), "threads": 32}], key = ["width"]'
    package.declare(
        library(
            "rms_norm_kernels",
            "void(const void*, const void*, void*, int, float, cudaStream_t)",
            NORM,
        ),
        library("none", "void()", NORM),
        library("tiled", "void(const void*, void*, int)", f"{KERNEL}, {tiles}, device_only = True"),
        op,
        f"""kernel_op(name = "named", library = ":none", call = "out", {dtypes} {derived} schema =
            "(x: dtype[rows, width], at: index[rows], bias: f16[width] | None) -> f16[padded]")""",
        f"""kernel_op(name = "launched", library = ":tiled", {launch}
            schema = "(x: fp32[rows, heads, width]) -> fp32[rows]")""",
        forward.replace('"rms_norm"', '"forward"').replace(
            "...", f'library = ":none", call = "out", schema = {schema!r}'
        ),
        backward.replace("...", 'library = ":none", call = "grad_x, grad_weight"'),
        f"""kernel_op(name = "strided", library = ":none", call = "x.stride(1), x.stride(2), out",
            {layouts} schema = "(x: dtype[rows, width, n]) -> dtype[rows]")""",
        whole.replace("...", f'library = ":none", call = "out", {SCHEMA}'),
        summed.replace("(...)", "(x: dtype[rows, width])").replace(
            "...", 'library = ":none", call = "grad_x, grad_weight"'
        ),
    )
    names = "rms_norm", "named", "launched", "forward", "rms_norm_backward"
    names += "strided", "split", "split_backward"
    package.build(*(f":{name}.source" for name in names))
    package.build(":acme", "--nobuild")


def test_the_other_build_files(package, fragments):
    wheel, python, hub = fragments("wheels.md", "starlark")
    cutlass, macro, linking = fragments("toolchains.md", "starlark")
    [points] = fragments("templates.md", "starlark")
    package.write("clang.bzl", 'load("@rules_cc//cc:defs.bzl", "cc_library")\n' + macro)
    package.declare(
        f"POINTS = {points.partition('=')[2].strip()}",
        library("kernels", "void()", NORM),
        f'kernel_op(name = "rms_norm", library = ":kernels", call = "", {SCHEMA})',
        f'kernel_library(name = "clang", {NORM}, compile = clang_library, file_name = "a.cc")',
        *(wheel, python, hub, linking, cutlass),
        loads='load("@rules_cuda//cuda:defs.bzl", "cuda_library")\n'
        'load("@rules_kernelgen//rules:defs.bzl", "kernel_hub")\n'
        'load(":clang.bzl", "clang_library")',
    )
    package.build(":hub", ":wheel", ":k", ":gemm", ":clang.generate", "--nobuild")
