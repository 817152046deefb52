"""Device-only points. tests/gpu launches them."""

import json
import shutil
from pathlib import Path

import pytest
from consumer import call
from samples import ask, declare, library, objects, points

TEMPLATE = """\
#include <cuda_fp16.h>
#include "./{{ dtype }}.h"
extern "C" __global__ void {{ symbol }}(__half* __restrict__ x, const int rows) {
  __shared__ float tile[{{ width }}];
  tile[threadIdx.x] = rows * FACTOR * OPTION;
  __syncthreads();
  x[threadIdx.x] = tile[rows];
}
"""

# Without a GPU a launch fails, and says so in its result.
PROBE = """\
#include <cstdio>
#include <cuda_fp16.h>
#include "./k.dispatch.h"
int main() {
  char dtype[64];
  for (int width, arch; scanf("%s %d %d", dtype, &width, &arch) == 3;) {
    const auto kernel = k::find({dtype, width}, arch);
    if (kernel && kernel->launch({0, 0}, nullptr, 1) == cudaSuccess) return 1;
    puts(kernel ? kernel->point.data() : "miss");
  }
}
"""

both_compilers = pytest.mark.parametrize("nvrtc", [True, False], ids=["NVRTC", "nvcc"])


def declare_kernels(package, *others, template=TEMPLATE, **attributes):
    if not (package.folder / "fp16.h").exists():
        package.write("fp16.h", '#include "deep.h"\n')
        for name in ["bf16.h", "deep.h"]:
            package.write(name, "#define FACTOR 2\n")
    defaults = {
        "language": "cuda",
        "device_only": True,
        "archs": ["90a"],
        "points": points(width=[64]),
        "signature": "void(__half*, int)",
        "signature_includes": ["<cuda_fp16.h>"],
        "hdrs": ["fp16.h", "bf16.h", "deep.h"],
        "local_defines": ["OPTION=3"],
    }
    declare(package, *others, template=template, **defaults | attributes)
    package.write("probe.cc", PROBE)


def compiles(build):
    """Such as k_fp16_width64.90a, whichever compiler ran."""
    paths = build.executed("KernelDeviceCompile") + build.executed("KernelCompile")
    return sorted(Path(path).stem.replace("sm_", "") for path in paths)


@both_compilers
def test_only_new_archs_and_changed_points_compile(package, nvrtc):
    declare_kernels(package, nvrtc=nvrtc)
    assert compiles(package.build(":probe")) == ["k_bf16_width64.90a", "k_fp16_width64.90a"]
    assert ask(package, "fp16 64 90", "fp16 64 100") == ["dtype=fp16 width=64", "miss"]

    declare_kernels(package, nvrtc=nvrtc, archs=["90a", "100f"])
    assert compiles(package.build(":probe")) == ["k_bf16_width64.100f", "k_fp16_width64.100f"]
    assert ask(package, "fp16 64 103") == ["dtype=fp16 width=64"]

    before = objects(package)
    package.write("deep.h", "#define FACTOR 5\n")
    assert compiles(package.build(":k.report")) == ["k_fp16_width64.100f", "k_fp16_width64.90a"]
    assert [name for name, code in objects(package).items() if code != before[name]] == [
        "k_fp16_width64.o"
    ]
    report = json.loads((package.bin / "k.report.json").read_text())
    assert report["points"][0]["archs"] == ["sm_100f", "sm_90a"]
    assert report["points"][0]["shared_bytes"] == 256
    assert [len(each["kernels"]) for each in report["objects"].values()] == [2, 2]


def test_the_bytes_do_not_depend_on_what_the_worker_compiled_before(package):
    declare_kernels(
        package, points=points(["fp16"], [8, 16, 32]), archs=["80"], copts=["-lineinfo"]
    )
    assert len(compiles(package.build(":k", "--worker_max_instances=KernelDeviceCompile=1"))) == 3
    in_one_worker = objects(package)
    assert package.manifest("k")[0]["archs"] == ["sm_80", "compute_80"]
    assert all(b".entry" not in code for code in in_one_worker.values())  # It is compressed.

    shutil.rmtree(package.bin)
    (package.folder / "deep.h").touch()
    assert len(compiles(package.build(":k", "--strategy=KernelDeviceCompile=sandboxed"))) == 3
    assert objects(package) == in_one_worker


def test_selections_and_chains(package):
    declare_kernels(
        package,
        call("kernel_subset", name="half", deps=[":k"], select=["dtype=fp16"]),
        call(
            "kernel_chain", name="chain", backends={"k": ":half"}, declined="result != cudaSuccess"
        ),
        call(
            "cc_binary",
            name="main",
            srcs=["main.cc"],
            copts=["-std=c++17"],
            deps=[":chain", ":half"],
        ),
    )
    package.write(
        "main.cc",
        """\
        #include <cstdio>
        #include "./chain.dispatch.h"
        int main() try {
          chain::call({"fp16", 64}, kernelgen::Launch{0, 0}, nullptr, 1);
        } catch (const kernelgen::MissingKernel& error) {
          puts(error.what());
        }
        """,
    )
    assert compiles(package.build(":main")) == ["k_fp16_width64.90a"]
    assert "Back end k" in package.execute("main")[1]


MISTAKES = {
    "other parameters": (
        TEMPLATE.replace("const int", "long"),
        "does not have the library's signa",
    ),
    "no extern C": (TEMPLATE.replace('extern "C" ', ""), 'must define extern "C" __global__ void'),
    "a C++ error": (TEMPLATE + "{# #}\noops;", "k.j2:10"),
    "a host header": ("#include <vector>\n" + TEMPLATE, "set nvrtc = False"),
    "an undeclared header": ('#include "./secret.h"\n' + TEMPLATE, "cannot open source file"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_mistakes_in_the_template(package, case):
    template, message = MISTAKES[case]
    package.write("secret.h", "")
    declare_kernels(package, template=template)
    messages = package.build(":k", succeeds=False).messages
    assert message in messages
    assert ("no headers of the host" in messages) == (case == "a host header")


def test_a_rejection_does_not_depend_on_what_the_worker_compiled_before(package):
    template = """\
    #define TILE {{ width }}
    #include "./deep.h"
    #define HAVE(name) __has_include(name)
    #if !HAVE("./bf16.h")
    #error
    #endif
    static_assert(TILE != 3);
    extern "C" __global__ void {{ symbol }}() { {{ "int unused;" if width == 4 }} }
    """
    copts = ["--threads", "2", "-Xfatbin=-compress-all", "--compress-mode=none"]
    declare_kernels(
        package,
        template=template,
        points=points(["fp16"], [1, 2, 3, 4]),
        archs=["80"],
        signature="void()",
        signature_includes=[],
        may_fail=True,
        copts=[*copts, "-Wno-deprecated-gpu-targets", "-Werror", "all-warnings"],
    )
    build = package.build(":k.report", "--worker_max_instances=KernelDeviceCompile=1")
    assert len(build.executed("KernelDeviceCompile")) == 4
    assert "precompiled" not in build.messages
    report = json.loads((package.bin / "k.report.json").read_text())
    assert [each["params"]["width"] for each in report["rejected"]] == [3, 4]
    assert b".entry" in objects(package)["k_fp16_width1.o"]  # It is not compressed.


def test_a_failed_build_stops_a_worker_in_the_middle_of_a_compile(package):
    template = """\
    template <int n, int m> struct Tree : Tree<n - 1, 2 * m>, Tree<n - 1, 2 * m + 1> {};
    template <int m> struct Tree<0, m> {};
    static_assert(sizeof(Tree<{{ width }}, 0>) == 0);
    """
    declare_kernels(package, template=template, points=points(["fp16"], [9, 24]))
    build = package.module.start("build", "--jobs=2", f"//{package.name}:k")
    assert build.wait(timeout=300) == 1


def test_arguments_are_checked_when_the_caller_compiles(package):
    declare_kernels(package, points=points(["fp16"], [64]))
    package.write("probe.cc", PROBE.replace("nullptr, 1", '"text", 1'))
    assert "__half" in package.build(":probe", succeeds=False).messages
    package.declare(library(language="cuda", device_only=True, signature="int(int)"))
    assert "device_only needs a signature that returns void" in package.error(":k")
