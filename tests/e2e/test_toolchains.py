"""clang, as the CUDA compiler and as the host's, and CUDA 12."""

import json
import os
import shutil

import pytest
from consumer import Starlark, call
from samples import ask, declare, objects, points

TOOLKIT = os.environ.get("KERNELGEN_TEST_CUDA12")
CLANG = os.path.realpath(shutil.which("clang"))

# The offline profile reads the first, and rules_cuda the second.
CUDA12 = [f"--repo_env={name}={TOOLKIT}" for name in ["KERNELGEN_OFFLINE_CUDA", "CUDA_PATH"]]
SETTINGS = [*CUDA12, f"--repo_env=CUDA_CLANG_PATH={CLANG}"]
CLANG_AS_HOST = [*SETTINGS, f"--repo_env=CC={CLANG}"]
ARCHS = "--@rules_cuda//cuda:archs="

OVER_CC_LIBRARY = f"""\
load("@rules_cc//cc:defs.bzl", "cc_library")

def clang_library(copts, deps, archs = [], **kwargs):
    cc_library(
        copts = ["-x", "cuda", "--cuda-path={TOOLKIT}", "-Wno-unknown-cuda-version"] + copts,
        deps = deps + ["@rules_cuda//cuda:runtime"],
        **kwargs
    )
"""

TEMPLATE = """\
#ifdef __CUDA_ARCH__
#include "./device.h"
#endif
namespace {
__global__ void fill(int* x) { *x = {{ width }}; }
}
void {{ symbol }}_launch(int* x) { fill<<<1, 1>>>(x); }
const char* {{ symbol }}() { return "{{ dtype }} " VALUE; }
"""

WAYS = {
    "nvcc": (SETTINGS, {}),
    "clang in rules_cuda": ([*SETTINGS, "--@rules_cuda//cuda:compiler=clang"], {}),
    "clang in cc_library": (
        CLANG_AS_HOST,
        {"compile": Starlark("clang_library"), "file_name": "k.cc"},
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_compile_gets_the_same(package, way):
    flags, attributes = WAYS[way]
    flags = [*flags, ARCHS + "sm_90;compute_80"]
    package.write("clang.bzl", OVER_CC_LIBRARY)
    for header in ["device.h", "unused.h"]:
        package.write(header, "")
    declare(
        package,
        template=TEMPLATE,
        loads='load(":clang.bzl", "clang_library")',
        language="cuda",
        archs=["80", "90a", "120a"],
        points=points(["fp16"], [64]),
        hdrs=["device.h", "unused.h"],
        defines=["VALUE='\"64\"'"],
        memory_mb=500,
        **attributes,
    )
    assert len(package.build(":probe", ":k.report", *flags).kernels) == 1
    assert ask(package, "fp16 64 90") == ["fp16 64"]
    (point,) = json.loads((package.bin / "k.report.json").read_text())["points"]
    assert point["archs"] == sorted(package.manifest("k", *flags)[0]["archs"])
    assert {"sm_80", "sm_90a"} == {code for code in point["archs"] if code.startswith("sm")}
    assert point["registers"] > 0

    first = objects(package)
    package.write("unused.h", "// An edit.\n")
    assert package.build(":k", *flags).kernels == []
    package.write("device.h", "// An edit.\n")
    assert len(package.build(":k", *flags).kernels) == 1
    assert objects(package) == first  # It was compiled in another sandbox folder.


DECLARED_BYTES = """\
#include "./k.dispatch.h"
int main() { return k::get({64}, 80).shared_bytes != 256; }
"""


@pytest.mark.parametrize("device_only", [False, True])
@pytest.mark.parametrize("way", ["nvcc", "clang in rules_cuda"])
def test_declared_shared_memory(package, way, device_only):
    package.write("k.j2", 'extern "C" __global__ ' * device_only + "void {{ symbol }}(int*) {}")
    package.write("main.cc", DECLARED_BYTES)
    package.declare(
        call(
            "kernel_library",
            name="k",
            template="k.j2",
            points=[{"width": 64}],
            archs=["80"],
            device_only=device_only,
            signature="void(int*)",
            shared_bytes="sizeof(int[{{ width }}])",
        ),
        call("cc_binary", name="main", srcs=["main.cc"], copts=["-std=c++17"], deps=[":k"]),
    )
    package.build(":main", *WAYS[way][0])
    package.execute("main")


def test_an_arch_that_the_toolkit_does_not_know(package):
    declare(package, language="cuda", archs=["80", "110"], points=points(["fp16"], [64]))
    assert (
        "left out of this build: sm_110 needs CUDA 13.0 or later, but the toolkit is CUDA 12."
        in (package.build(":k.manifest", *SETTINGS).messages)
    )
    assert package.manifest("k", *SETTINGS)[0]["archs"] == ["sm_80", "compute_80"]
    declare(package, language="cuda", archs=["80", "103a"])
    assert "sm_103a needs CUDA 12.9 or later" in package.error(":k", *SETTINGS, ARCHS + "sm_103")


@pytest.mark.parametrize(("toolkit", "nvrtc"), [("13.2", "13_2"), ("13.99", "13_5")])
def test_nvrtc_follows_the_toolkit(package, toolkit, nvrtc):
    script = f"#!/bin/sh\necho Cuda compilation tools, release {toolkit}, V{toolkit}.0\n"
    package.write("bin/nvcc", script).chmod(0o755)
    flags = [flag.replace(TOOLKIT, str(package.folder)) for flag in CUDA12]
    query = "labels(actual, @rules_kernelgen//tools/pypi/nvrtc)"
    assert package.bazel("query", query, *flags, log=False).output.endswith(f":nvrtc_{nvrtc}\n")


@pytest.mark.parametrize("language", ["c++", "cuda"])
def test_clang_as_the_host_compiler(package, language):
    copts = ["-allow-unsupported-compiler"] if language == "cuda" else []
    declare(package, language=language, points=points(["fp16"]), copts=copts)
    package.build(":probe", *CLANG_AS_HOST)
    assert ask(package, "fp16 64", "fp16 128") == ["fp16 64", "fp16 128"]
    assert all(b"clang version" in code for code in objects(package).values())
