"""Which archs are compiled, and which code a GPU gets."""

import json
import re

from consumer import Starlark
from samples import OWN_RULE, ask, declare, points

FLAG = "--@rules_cuda//cuda:archs="

ONE = points(["fp16"], [64])


def gencodes(build):
    (spawn,) = [spawn for spawn in build.spawns if spawn["mnemonic"] == "KernelCompile"]
    return re.findall(r"arch=compute_\w+,code=(\w+)", " ".join(spawn["commandArgs"]))


def test_what_is_claimed_is_what_the_object_holds(package):
    cases = [
        ({"_archs": ["100", "100f"]}, ["sm_100f", "compute_100"], {100: 1, 101: 1, 90: 0}),
        ({"_archs": ["100f"]}, ["sm_100f"], {100: 1, 101: 0, 103: 1}),
        ({"_archs": ["110"]}, ["sm_110", "compute_110"], {110: 1, 103: 0}),
        ({"_copts": ["-gencode=arch=compute_90a,code=sm_90a"]}, ["sm_90a"], {90: 1, 80: 0}),
        ({}, ["sm_75", "compute_75"], {70: 0, 90: 1}),
    ]
    own = [{"dtype": "a", "width": index} | case[0] for index, case in enumerate(cases)]
    declare(package, language="cuda", points=own)
    package.build(":probe", ":k.report")
    found = json.loads((package.bin / "k.report.json").read_text())["points"]
    for index, (claimed, (_, codes, runs)) in enumerate(
        zip(package.manifest("k"), cases, strict=True)
    ):
        assert claimed["archs"] == codes
        assert found[index]["archs"] == sorted(codes)
        assert {gpu: ask(package, f"a {index} {gpu}") == [f"a {index}"] for gpu in runs} == runs


def test_link_time_optimisation_is_refused_by_name(package):
    declare(package, language="cuda", points=ONE)
    assert "has lto_90, but points cannot be optimised at link time; ask for sm_90" in (
        package.error(":k", FLAG + "lto_90")
    )


def test_only_the_intersection_is_compiled(package):
    declare(package, language="cuda", archs=["80", "90"], points=ONE)
    assert gencodes(package.build(":probe", FLAG + "sm_89")) == ["sm_80"]
    assert ask(package, "fp16 64 89") == ["fp16 64"]
    miss = ask(package, "fp16 64 90")
    assert miss[0] == "//.:k has no kernel for dtype=fp16 width=64 on sm_90."
    assert miss[-1] == f"  pass '{FLAG}sm_89;sm_90'"
    assert gencodes(package.build(":probe", FLAG + "sm_89;sm_90")) == ["sm_80", "sm_90"]
    assert ask(package, "fp16 64 90") == ["fp16 64"]
    assert "has no arch that runs on sm_75" in ask(package, "fp16 64 75")[-1]


def test_a_library_without_archs_takes_the_request(package):
    declare(package, language="cuda", points=ONE)
    assert gencodes(package.build(":k", FLAG + "sm_86")) == ["sm_86"]


def test_a_virtual_arch_is_compiled_once_for_several_cubins(package):
    template = """\
        #if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 800
        #error
        #endif
        """
    settings = {"archs": ["80", "90"], "virtual_arch": "80", "signature": None}
    declare(package, template=template, language="cuda", points=ONE, **settings)
    assert gencodes(package.build(":k")) == ["sm_80", "sm_90", "compute_80"]


def test_an_empty_intersection_fails_unless_the_library_is_optional(package):
    declare(package, language="cuda", archs=["90a"])
    assert (
        "//.:k: none of its code (sm_90a) runs on the archs that "
        "--@rules_cuda//cuda:archs asks for (sm_100)"
    ) in package.error(":k", FLAG + "sm_100")
    declare(package, language="cuda", archs=["90a"], optional=True)
    assert package.build(":probe", FLAG + "sm_100").kernels == []
    assert ask(package, "fp16 64 90")[-1] == f"  pass '{FLAG}sm_100;sm_90'"


def test_points_have_their_own_archs_and_copts(package):
    point = {"dtype": "fp16", "width": 64}
    declare(
        package,
        template='const char* {{ symbol }}() { return ALL + OWN ? "{{ path }}" : ""; }',
        language="cuda",
        archs=["80"],
        copts=["-DALL=1"],
        key=["dtype", "width"],
        points=[
            point | {"path": "portable", "_copts": ["-DOWN=1"]},
            point | {"path": "hopper", "_copts": ["-DOWN=2"], "_archs": ["90a"]},
        ],
    )
    assert package.build(":probe", FLAG + "sm_80").kernels == ["k_fp16_portable_width64"]
    package.build(":probe")
    queries = [f"fp16 64 {gpu}" for gpu in [80, 89, 90, 100]]
    assert ask(package, *queries) == ["portable", "portable", "hopper", "portable"]


def test_a_macro_takes_the_place_of_the_compile_rule(package):
    package.write("own.bzl", OWN_RULE.replace("PROGRAM", "c++"))
    declare(
        package,
        template="const char* {{ symbol }}() { return COMPILER; }",
        compile=Starlark("own_library"),
        file_name="{dtype}_{width}.hip",
        points=ONE,
        loads='load(":own.bzl", "own_library")',
    )
    build = package.build(":probe")
    assert build.kernels == ["fp16_64"]
    assert "does not know the compiler c++, so a change of any header" in build.messages
    assert ask(package, "fp16 64") == ["own"]
