"""kernel_op and kernel_wheel in a consumer's module. tests/ops has what the functions do."""

import email
import re
import shutil
import subprocess
import zipfile

import pytest
from consumer import Package, call, output_of, pip_install, user_environment
from samples import library, points

TEMPLATE = """\
#include <cmath>
double root(double);
static_assert({{ width }} == 2);
void {{ symbol }}(const void* x, const void* weight, void* out, int rows, float eps, void*) {
  using T = {{ "float" if dtype == "fp32" else "double" }};
  const T* in = static_cast<const T*>(x);
  for (T* to = static_cast<T*>(out); rows-- > 0; in += {{ width }}) {
    T sum = 0;
    for (int i = 0; i < {{ width }}; ++i) sum += in[i] * in[i];
    for (int i = 0; i < {{ width }}; ++i) {
      *to++ = in[i] / root(sum / {{ width }} + eps) * static_cast<const T*>(weight)[i];
    }
  }
}
"""

BINDING = """\
#include <tvm/ffi/function.h>
static int64_t twice(int64_t x) { return 2 * x; }
TVM_FFI_DLL_EXPORT_TYPED_FUNC(twice, twice);
"""

TARGETS = """
kernel_op(
    name = "rms_norm",
    library = ":rms_norm_kernels",
    schema = "(x: dtype[rows, width], weight: dtype[width], eps: float = 1e-6) \
-> dtype[rows, width]",
    call = "x, weight, out, rows, eps, stream",
)
py_extension(name = "acme", ops = [":rms_norm"], srcs = ["binding.cc"])
py_library(
    name = "tools",
    srcs = ["src/acme_tools/__init__.py"],
    data = ["src/acme_tools/a.txt"],
    imports = ["src"],
    deps = ["@rules_kernelgen//tools/pypi:numpy"],
)
# gold names a library without a soname after the path that it was linked to.
cc_binary(
    name = "libroot.so",
    srcs = ["root.cc"],
    linkopts = ["-Wl,-soname,libroot.so"],
    linkshared = True,
)
cc_library(name = "root", srcs = [":libroot.so"])
kernel_wheel(
    name = "wheel",
    distribution = "Acme-Kernels",
    version = "$(VERSION)",
    deps = [":acme", ":tools"],
    summary = "Kernels",
    description_file = "README.md",
    license = "MIT",
    license_files = ["COPYING"],
    requires = ["numpy>=1.26"],
    extra_requires = {"jax": ["jax-tvm-ffi; python_version >= '3.11'"]},
    entry_points = {"console_scripts": ["acme-check = acme_tools:main"]},
)
"""

TOOLS = """\
import acme, numpy

def main():
    print(acme.rms_norm(numpy.float32([[3, -3]]), numpy.float32([1, 2]), eps=0), acme.twice(4))
    print(acme.built_points(acme.rms_norm))
    try:
        acme.rms_norm(numpy.ones((1, 2)), numpy.ones(2))
    except acme.MissingKernel as error:
        print(error)
"""

FLAGS = ["--define=VERSION=1.0", "--//.:acme.select=dtype=fp32"]


@pytest.fixture(scope="module")
def acme(module):
    package = Package(module, "acme_kernels")
    package.write("k.j2", TEMPLATE)
    package.write("binding.cc", BINDING)
    package.write("root.cc", "double root(double x) { return __builtin_sqrt(x); }")
    package.write("src/acme_tools/__init__.py", TOOLS)
    package.write("src/acme_tools/a.txt", "data")
    package.write("README.md", "\ufeff# Acme\r\n\r\nIn µs.\r\n".encode())
    package.write("COPYING", "Free")
    package.declare(
        library(
            "rms_norm_kernels",
            points=points(["fp32", "float64"], [2, 3]),
            may_fail=True,
            signature="void(const void*, const void*, void*, int, float, void*)",
            deps=[":root"],
        ),
        TARGETS,
    )
    package.build(":wheel", *FLAGS)
    return package


@pytest.fixture
def wheel(acme):
    (wheel,) = (acme.bin / "wheel").iterdir()
    return wheel


def test_the_installed_wheel_runs_the_selected_points(wheel, tmp_path):
    lines = output_of(pip_install(tmp_path, wheel) / "acme-check").splitlines()
    assert lines[:2] == ["[[ 1. -2.]] 8", "[{'dtype': 'fp32', 'width': 2}]"]
    assert lines[-1].endswith(":acme.select=dtype=fp32,float64")


def test_what_the_wheel_holds(wheel):
    assert re.fullmatch(r"acme_kernels-1\.0-py3-none-manylinux.*\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    info = "acme_kernels-1.0.dist-info"
    folders = {name.partition("/")[0] for name in files}
    assert folders == {"acme", "acme_tools", "acme_kernels.libs", info}
    assert {"acme/__init__.pyi", "acme_tools/a.txt", f"{info}/licenses/COPYING"} <= files.keys()
    assert [name for name, data in files.items() if re.search(b"bazel-out|_solib", data)] == []
    metadata = email.message_from_string(files[f"{info}/METADATA"].decode())
    assert metadata.get_payload() == "# Acme\n\nIn µs.\n"
    assert metadata.get_all("Requires-Dist") == [
        "numpy>=1.26",
        "apache-tvm-ffi<0.2,>=0.1.11",
        'jax-tvm-ffi; python_version >= "3.11" and extra == "jax"',
    ]


@pytest.mark.parametrize("checker", ["twine check --strict", "auditwheel show"])
def test_the_ecosystems_checkers(wheel, checker):
    program, *arguments = checker.split()
    if not (path := shutil.which(program, path=user_environment()["PATH"])):
        pytest.skip(f"needs {program} on PATH")
    report = " ".join(output_of(path, *arguments, wheel, stderr=subprocess.STDOUT).split())
    if program == "auditwheel":
        assert (
            re.search('consistent with the following platform tag: "(.*?)"', report)[1]
            in wheel.name
        )
    else:
        assert "PASSED" in report


def test_the_same_bytes_again_and_a_glibc_that_is_too_old(acme, wheel):
    before = wheel.read_bytes()
    wheel.parent.chmod(0o755)
    wheel.unlink()
    build = acme.build(":wheel", *FLAGS, "--spawn_strategy=local", "--disk_cache=")
    assert len(build.executed("KernelWheel")) == 1 and wheel.read_bytes() == before

    with (acme.folder / "BUILD.bazel").open("a") as file:
        old = {"distribution": "a", "version": "1", "deps": [":acme"], "manylinux": "2_17"}
        file.write(call("kernel_wheel", name="old", **old))
    assert "too-recent versioned symbols" in acme.error(":old", *FLAGS)


def test_mistakes_that_bazel_finds(package):
    package.write("k.j2", TEMPLATE)
    op = {"schema": "(x: dtype[width]) -> dtype[width]", "call": "x, out"}
    package.declare(
        library("plain", signature=None),
        library("host"),
        library("gpu", language="cuda", archs=["80"]),
        call("kernel_chain", name="mixed", backends={"a": ":gpu", "b": ":host"}),
        call("kernel_op", name="one", library=":plain", **op),
        call("kernel_op", name="two", library=":mixed", **op),
        call("kernel_op", name="three", library=":host", **op | {"call": "x"}),
    )
    messages = package.error(":one", ":two", ":three.source", "--keep_going")
    assert "//.:one: library is //.:plain; expected a kernel_library with a signature" in messages
    assert "//.:two: its chain has CUDA and C++ back ends; set devices" in messages
    assert "//.:three: call does not pass out" in messages

    wheel = {"distribution": "a", "version": "1", "deps": [":a"]}
    package.declare(call("kernel_wheel", name="w", project_urls={"Home, page": "a"}, **wheel))
    assert 'the title "Home, page"; expected one without a comma' in package.error(":w")


def test_a_tensor_that_is_only_read_needs_a_const_pointer(package):
    package.write("clear.h", "inline void clear(float* x, float* out) { *x = *out = 0; }")
    op = {"function": "clear", "library": ":clear", "includes": ["clear.h"], "devices": ["cpu"]}
    package.declare(
        call("cc_library", name="clear", hdrs=["clear.h"], includes=["."]),
        call("kernel_op", name="op", schema="(x: fp32[1]) -> fp32[1]", call="x, out", **op),
    )
    assert "is not mutable() is passed as a pointer that is not const" in package.error(":op")
