"""py_extension, and the symbols of what is linked."""

import subprocess

import pytest
from consumer import call
from samples import library, points

NUMPY = "@rules_kernelgen//tools/pypi:numpy"

BINDING = """\
#include <tvm/ffi/tvm_ffi.h>
#include "./k.dispatch.h"

int64_t fill(tvm::ffi::TensorView x, int64_t width) {
  if (width < 0) throw std::runtime_error("a plain C++ exception");
  static_cast<int*>(x.data_ptr())[1] = k::get({"fp16", width})();
  return reinterpret_cast<intptr_t>(x.data_ptr());
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fill, fill);
"""

SCRIPT = """\
import numpy as np
import ext

x = np.zeros(2, np.int32)
print(ext.fill(x, 64) == x.ctypes.data, x[1], hasattr(ext, "other"))
for width in [-1, 128]:
    try:
        ext.fill(x, width)
    except RuntimeError as error:
        print(error)
"""


def binutils(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_an_extension_from_python(package):
    package.write(
        "k.j2",
        """\
        static __global__ void kernel() {}
        int {{ symbol }}() { return kernel<<<1, 1>>>(), {{ width }}; }
        """,
    )
    package.write("binding.cc", BINDING)
    package.write("main.py", SCRIPT)
    package.declare(
        library(language="cuda", archs=["80"], points=points(["fp16"]), signature="int()"),
        call("py_extension", name="ext", srcs=["binding.cc"], deps=[":k"]),
        call("py_library", name="wrapper", deps=[":ext", NUMPY]),
        call("py_binary", name="main", srcs=["main.py"], deps=[":wrapper"]),
        call("py_test", name="test", srcs=["main.py"], main="main.py", deps=[":ext", NUMPY]),
    )
    select = "--//.:ext.select=width=64"
    assert package.build(":ext", select).kernels == ["k_fp16_width64"]
    shared_object = package.bin / "ext.ffi.so"
    assert binutils("nm", "-D", "--defined-only", "-j", shared_object).split() == ["__tvm_ffi_fill"]
    needed = binutils("readelf", "--dynamic", shared_object)
    assert "torch" not in needed
    assert "libcuda.so" not in needed

    package.bazel("test", ":test", ":main", select)
    lines = package.execute("main")
    assert lines[:2] == ["True 64 False", "a plain C++ exception"]
    assert lines[2].startswith("//.:k has no kernel for dtype=fp16 width=128")
    assert lines[-1] == "  change the selection to --//.:ext.select=width=64,128"


@pytest.mark.parametrize(
    ("binding", "words"),
    [
        ("int absent(); int x = absent();", ["undefined", "absent()"]),
        (
            'extern "C" void PyInit_ext() {}',
            ["as PYBIND11_MODULE", "write TVM_FFI_DLL_EXPORT_TYPED"],
        ),
    ],
    ids=["an undefined symbol", "a module of CPython"],
)
def test_a_binding_that_would_not_work_fails_the_build(package, binding, words):
    package.write("binding.cc", binding)
    package.write("k.j2", "int {{ symbol }}() { return 1; }")
    package.declare(
        library(points=points(["fp16"], [64]), signature="int()"),
        call("py_extension", name="ext", srcs=["binding.cc"], deps=[":k"]),
    )
    messages = package.build(":ext", succeeds=False).messages
    assert [each for each in words if each not in messages] == []


# `launch<64>` has one name, but another body and another kernel for each arch.
SHARED_TEMPLATE = """\
#include <cuda_runtime.h>
template <int Width> __global__ void kernel(int* x) { *x = Width; }
template <int Width> __attribute__((noinline)) int launch() {
  static int calls = 0;
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, kernel<Width>);
  return __CUDA_ARCH_LIST__ + ++calls;
}
int {{ symbol }}() { return launch<{{ width }}>(); }
"""


@pytest.mark.parametrize("mode", ["fastbuild", "opt"])
def test_one_template_for_two_archs_shares_no_symbol(package, mode):
    package.write("k.j2", SHARED_TEMPLATE)
    package.write(
        "main.cc",
        """\
        #include <cstdio>
        #include "./hopper.dispatch.h"
        #include "./ampere.dispatch.h"
        int main() {
          printf("%d %d", ampere::get({"fp16", 64}, 80)(), hopper::get({"fp16", 64}, 90)());
        }
        """,
    )
    common = {"language": "cuda", "points": points(["fp16"], [64]), "signature": "int()"}
    orders = {"forward": [":ampere", ":hopper"], "backward": [":hopper", ":ampere"]}
    package.declare(
        library("ampere", archs=["80"], **common),
        library("hopper", archs=["90a"], **common),
        *[
            call("cc_binary", name=name, srcs=["main.cc"], copts=["-std=c++17"], deps=deps)
            for name, deps in orders.items()
        ],
    )
    package.build(":forward", ":backward", "-c", mode)
    assert package.execute("forward") == package.execute("backward") == ["801 901"]


def test_two_extensions_in_one_process_share_no_symbol(package):
    package.write("k.j2", SHARED_TEMPLATE)
    package.write(
        "binding.cc",
        """\
        #include <tvm/ffi/function.h>
        #include "./k.dispatch.h"
        static int64_t run() { return 1000 * k::built().size() + k::built()[0](); }
        TVM_FFI_DLL_EXPORT_TYPED_FUNC(run, run);
        """,
    )
    package.write(
        "main.py",
        """\
        import ctypes, importlib, os, pathlib, sys
        import tvm_ffi
        for name in sys.argv[1:]:
            path = pathlib.Path(os.environ["BIN"], name + ".ffi.so")
            ctypes.CDLL(path, os.RTLD_NOW | os.RTLD_GLOBAL)
        print({name: importlib.import_module(name).run() for name in sorted(sys.argv[1:])})
        """,
    )
    kernels = [
        {"dtype": "a", "width": 64, "_archs": ["80"]},
        {"dtype": "b", "width": 64, "_archs": ["90a"]},
        {"dtype": "c", "width": 64, "_archs": ["90a"]},
    ]
    package.declare(
        library(language="cuda", points=kernels, signature="int()"),
        call("kernel_subset", name="ampere", deps=[":k"], select=["dtype=a"]),
        call("kernel_subset", name="hopper", deps=[":k"], select=["dtype=b,c"]),
        call("py_extension", name="one", srcs=["binding.cc"], deps=[":ampere"]),
        call("py_extension", name="two", srcs=["binding.cc"], deps=[":hopper"]),
        call("py_binary", name="main", srcs=["main.py"], deps=[":one", ":two"]),
    )
    package.build(":main")
    for order in [["one", "two"], ["two", "one"]]:
        assert package.execute("main", *order, BIN=package.bin) == ["{'one': 1801, 'two': 2901}"]


OWN_TVM_FFI = """\
load_module = print
class core:
    ERROR_NAME_TO_TYPE = {"kernelgen.MissingKernel": RuntimeError}
"""


def test_the_users_own_python_packages_replace_the_pinned_ones(package):
    package.write("binding.cc", "#include <tvm/ffi/own.h>\n")
    package.write("site/tvm_ffi/include/tvm/ffi/own.h", "")
    package.write("site/tvm_ffi/__init__.py", OWN_TVM_FFI)
    library_path = package.write("site/tvm_ffi/lib/libtvm_ffi.so", "")
    binutils("g++", "-shared", "-xc", "/dev/null", "-o", library_path)
    package.write("site/jinja2/__init__.py", "raise SystemExit('the own jinja2')\n")
    package.write("main.py", "import ext\n")
    package.write("k.j2", "")
    package.declare(
        'py_library(name = "own", data = glob(["site/**"]), imports = ["site"])',
        library(signature=None),
        call("py_extension", name="ext", srcs=["binding.cc"]),
        call("py_binary", name="main", srcs=["main.py"], deps=[":ext"]),
    )
    flags = [f"--@rules_kernelgen//rules:{name}=//.:own" for name in ["jinja2", "tvm_ffi"]]
    package.build(":main", *flags)
    assert package.execute("main")[0].endswith("ext.ffi.so")
    assert "the own jinja2" in package.error(":k", *flags)
    targets = package.bazel("cquery", "deps(//.:main + //.:k)", *flags, log=False).output
    assert "//tools/pypi:tvm_ffi_sdk" in targets
    assert "kernelgen_pypi" not in targets
