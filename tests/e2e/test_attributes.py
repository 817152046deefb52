"""What users know from cc_library and cuda_library, select() included, and KernelLibraryInfo."""

import json

import pytest
from consumer import Starlark, call
from samples import ask, binary, declare, library, points

SETTING = 'config_setting(name = "on", define_values = {"on": "1"})'


def chosen(on, off):
    return Starlark(f'select({{":on": {on!r}, "//conditions:default": {off!r}}})')


@pytest.mark.parametrize("language", ["c++", "cuda"])
def test_the_attributes_of_cc_library(package, language):
    package.write("include/own.h", "#define OWN 1\n")
    package.write("hidden.h", "#define HIDDEN 2\n")
    package.write("notes.txt", "")
    package.write(
        "k.j2",
        """\
        #include "own.h"
        #include "./hidden.h"
        extern "C" int alias();
        extern "C" int original() { return OWN + HIDDEN + SHARED + LOCAL + OPTION + HOST + POINT; }
        int {{ symbol }}() { return alias(); }
        """,
    )
    package.write(
        "probe.cc",
        """\
        #include <cstdio>
        #include "own.h"
        #include "./k.dispatch.h"
        #ifdef LOCAL
        #error
        #endif
        int main() { printf("%d %d", k::built()[0](), SHARED); }
        """,
    )
    package.declare(
        SETTING,
        call("cc_library", name="hidden", hdrs=["hidden.h"]),
        library(
            language=language,
            points=[{"n": 1, "_copts": chosen(["-DPOINT=64"], ["-DPOINT=0"])}],
            signature="int()",
            hdrs=["include/own.h"],
            includes=["include"],
            implementation_deps=[":hidden"],
            data=["notes.txt"],
            defines=chosen(["SHARED=4"], ["SHARED=0"]),
            local_defines=chosen(["LOCAL=8"], ["LOCAL=0"]),
            copts=Starlark(f'["-O1"] + {chosen(["-DOPTION=16"], ["-DOPTION=0"])}'),
            host_copts=["-DHOST=32"],
            linkopts=["-Wl,--defsym=alias=original"],
            memory_mb=chosen(200, 100),
            alwayslink=True,
        ),
        binary(),
    )
    package.build(":probe", "--define=on=1")
    assert package.execute("probe") == ["127 4"]
    assert (package.bin / f"probe.runfiles/_main/{package.name}/notes.txt").exists()


def test_archs_and_selections_follow_the_configuration(package):
    subset = call("kernel_subset", name="s", deps=[":k"], select=chosen(["width=64"], []))
    declare(package, SETTING, subset, language="cuda", archs=chosen(["90a"], ["80"]))
    assert [point["archs"] for point in package.manifest("s", "--define=on=1")] == [["sm_90a"]] * 2
    assert [point["archs"] for point in package.manifest("s")] == [["sm_80", "compute_80"]] * 4


def test_an_extension_takes_linkopts(package):
    package.write(
        "binding.cc", 'extern "C" int alias(); extern "C" int original() { return alias() + X; }'
    )
    options = {"linkopts": ["-Wl,--defsym=alias=original"], "local_defines": ["X=1"]}
    package.declare(call("py_extension", name="ext", srcs=["binding.cc"], **options))
    package.build(":ext")
    assert (package.bin / "ext.ffi.so").exists()


def test_a_build_without_cuda_skips_what_needs_it(package):
    host = library("host", points=points(["fp16"], [64]))
    declare(package, host, template='const char* {{ symbol }}() { return ""; }', language="cuda")
    build = package.build("//./...", "--@rules_cuda//cuda:enable=False")
    assert build.kernels == ["host_fp16_width64"]


LISTING = """\
load("@rules_kernelgen//rules:defs.bzl", "KernelLibraryInfo")

def _impl(ctx):
    points = ctx.attr.kernels[KernelLibraryInfo].points
    rows = [[p.library, p.params, p.source.basename, p.object.basename, p.archs] for p in points]
    file = ctx.actions.declare_file("listing.json")
    ctx.actions.write(file, json.encode(rows))
    return [DefaultInfo(files = depset([file] + [point.object for point in points]))]

listing = rule(_impl, attrs = {"kernels": attr.label(providers = [KernelLibraryInfo])})
"""


def test_a_rule_of_the_users_own_gets_the_linked_points(package):
    package.write("listing.bzl", LISTING)
    declare(
        package,
        call("kernel_subset", name="s", deps=[":k"], select=["width=64", "dtype=bf16"]),
        call("listing", name="listing", kernels=":s"),
        loads='load(":listing.bzl", "listing")',
        file_name="{dtype}_{width}_v1.2",
    )
    assert package.build(":listing").kernels == ["bf16_64_v1.2"]
    assert json.loads((package.bin / "listing.json").read_text()) == [
        ["k", {"dtype": "bf16", "width": 64}, "bf16_64_v1.2.cc", "bf16_64_v1.2.o", []]
    ]
    package.build(":probe")
    assert ask(package, "fp16 64") == ["fp16 64"]
