"""Relocatable device code. It is linked and loaded here, and tests/gpu launches it."""

from consumer import call
from samples import ask, binary, declare, points

SHARED = "__device__ int calls; __device__ int twice(int x) { return ++calls, 2 * x; }"

TEMPLATE = """\
#include <cstdio>
__device__ int twice(int x);
inline __device__ __noinline__ int same(int x) { return printf("%%f", x * 1.2345) + twice(x); }
%s
static __global__ void fill(int* x) { *x = twice(tile(*x)); }
void {{ symbol }}_launch(int* x) { fill<<<1, 1>>>(x); }
const char* {{ symbol }}() { return "{{ width }}"; }
"""


def declare_callers(package, tile, *others):
    package.write("shared.cu", SHARED)
    declare(
        package,
        call("cuda_library", name="shared", srcs=["shared.cu"], archs=["sm_80"], rdc=True),
        *others,
        template=TEMPLATE % tile,
        loads='load("@rules_cuda//cuda:defs.bzl", "cuda_library")',
        language="cuda",
        archs=["80"],
        points=points(["fp16"]),
        rdc=True,
        deps=[":shared"],
    )


def test_points_call_a_shared_device_function(package):
    declare_callers(
        package,
        "static __device__ int tile(int x) { return same(x) * {{ width }}; }",
        call("kernel_chain", name="chain", backends={"only": ":k"}),
        call("cc_library", name="all", deps=[":shared", ":chain", ":k"]),
        binary("both", ":all"),
    )
    build = package.build(":probe", ":both")
    assert len(build.executed("KernelDeviceLink")) == 1
    assert ask(package, "fp16 64", "fp16 128", program="both") == ["64", "128"]

    narrow = package.build(":probe", "--//.:k.select=width=64")
    assert (narrow.executed("KernelCompile"), len(narrow.executed("KernelDeviceLink"))) == ([], 1)
    assert ask(package, "fp16 64") == ["64"]


def test_a_device_function_that_two_points_define_differently_is_refused(package):
    own = "static __device__ __noinline__ int own(int x) { return x * {{ width }}; }"
    declare_callers(
        package, own + "inline __device__ __noinline__ int tile(int x) { return own(x); }"
    )
    messages = package.build(":k", succeeds=False).messages.replace(package.name, ".")
    assert (
        "//.:k (dtype=fp16 width=128) and //.:k (dtype=fp16 width=64) define _Z4tilei differently"
    ) in messages
