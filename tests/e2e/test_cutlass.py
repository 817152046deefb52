"""The pinned headers of CUTLASS, and the flag that replaces them."""

from consumer import call

TEMPLATE = """\
#include <cutlass/version.h>
int {{ symbol }}() { return {{ factor }} * CUTLASS_VERSION; }
"""

MAIN = """\
#include <cstdio>
#include "./k.dispatch.h"
#if __has_include(<cute/tensor.hpp>) && __has_include(<cutlass/util/packed_stride.hpp>)
#define REST "whole"
#else
#define REST "alone"
#endif
int main() { printf("%d " REST "\\n", k::get({1})()); }
"""


def test_a_library_takes_the_pinned_headers_or_the_users(package):
    package.write("k.j2", TEMPLATE)
    package.write("main.cc", MAIN)
    package.write("own/cutlass/version.h", "#define CUTLASS_VERSION 999\n")
    library = {"template": "k.j2", "points": [{"factor": 1}], "signature": "int()"}
    package.declare(
        call(
            "kernel_library",
            name="k",
            language="c++",
            deps=["@rules_kernelgen//cutlass"],
            **library,
        ),
        call("cc_binary", name="main", srcs=["main.cc"], copts=["-std=c++17"], deps=[":k"]),
        call("cc_library", name="own", hdrs=["own/cutlass/version.h"], includes=["own"]),
    )
    package.build(":main")
    assert package.execute("main") == ["420 whole"]
    package.build(":main", "--@rules_kernelgen//rules:cutlass=//.:own")
    assert package.execute("main") == ["999 alone"]
