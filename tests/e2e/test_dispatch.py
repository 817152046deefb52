"""The generated dispatcher."""

import itertools
import json
import random

import pytest
from cases import BEST_CODE
from consumer import Starlark
from samples import ask, binary, declare, library


def test_round_up_takes_the_next_built_value(package):
    declare(package, round_up=["width"])
    package.build(":probe")
    assert ask(package, "fp16 1", "fp16 64", "bf16 65") == ["fp16 64", "fp16 64", "bf16 128"]
    assert ask(package, "fp16 129") == [
        "//.:k has no kernel for dtype=fp16 width=129.",
        "Built: 4 of 4 points",
        "  dtype=fp16 width=64",
        "  dtype=fp16 width=128",
        "  dtype=bf16 width=64",
        "  dtype=bf16 width=128",
        "No declared point serves this key; add one to the points of //.:k.",
    ]
    package.build(":probe", "--//.:k.select=width=128")
    assert ask(package, "fp16 64") == ["fp16 128"]


def test_the_key_is_typed_and_built_lists_what_is_linked(package):
    declare(
        package,
        points=[
            {"dtype": "fp16", "width": 64, "fused": True, "tile": 8},
            {"dtype": "bf16", "width": -1, "fused": False, "tile": 4},
            {"dtype": "e4m3", "width": 64, "fused": False, "tile": 4},
        ],
        key=["width", "dtype", "fused"],
        namespace="my::k",
    )
    package.write(
        "probe.cc",
        """\
        #include <cstdio>
        #include "./k.dispatch.h"
        using my::k::Key;
        static_assert(std::is_same_v<decltype(Key::dtype), std::string_view>);
        static_assert(std::is_same_v<decltype(Key::fused), bool>);
        static_assert(std::is_same_v<decltype(Key::width), int64_t>);
        int main() {
          for (const my::k::Kernel& kernel : my::k::built()) {
            printf("%s: %s\\n", kernel.point.data(), my::k::get(kernel.key)());
          }
          return my::k::find({"e4m3", false, 64}).has_value();
        }
        """,
    )
    package.build(":probe", "--//.:k.select=dtype=fp16,bf16")
    assert package.execute("probe") == [
        "dtype=bf16 fused=false tile=4 width=-1: bf16 -1",
        "dtype=fp16 fused=true tile=8 width=64: fp16 64",
    ]


ORACLE_PROBE = """\
#include <cstdio>
#include "./k.dispatch.h"
int main() {
  char dtype[64];
  int arch, cols, fused, rows;
  while (scanf("%d %s %d %d %d", &cols, dtype, &fused, &rows, &arch) == 5) {
    const auto kernel = k::find({cols, dtype, fused != 0, rows}, arch);
    puts(kernel ? kernel->point.data() : "miss");
    if (kernel && kernel->point != (*kernel)()) return 1;
  }
}
"""

# Stands in for nvcc, so that the archs cost no time.
HOST_ONLY = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

def host_only(archs = [], **kwargs):
    cc_library(**kwargs)
"""

GPUS = [75, 80, 86, 89, 90, 100, 103, 120]

# The GPUs above on which an arch's cubin runs.
CUBINS = {
    "80": [80, 86, 89],
    "86": [86, 89],
    "90": [90],
    "90a": [90],
    "100a": [100],
    "100f": [100, 103],
}


def merit(arch, gpu):
    """None if the code for `arch` does not run on `gpu`, else the larger the better."""
    number = int(arch.rstrip("af"))
    if gpu in CUBINS[arch]:
        return 1, number, "fa".find(arch[-1])
    return (0, number, -1) if arch.isdigit() and number <= gpu else None


def text_of(point):
    return " ".join(
        f"{axis}={str(point[axis]).lower()}" for axis in sorted(point) if axis[0] != "_"
    )


def oracle(linked, round_up, key, gpu):
    candidates = [
        point
        for point in linked
        if all(point[a] >= v if a in round_up else point[a] == v for a, v in key.items())
        and merit(point["arch"], gpu)
    ]
    if not candidates:
        return "miss"
    sizes = min([point[axis] for axis in round_up] for point in candidates)
    smallest = [point for point in candidates if [point[axis] for axis in round_up] == sizes]
    return text_of(max(smallest, key=lambda point: merit(point["arch"], gpu)))


@pytest.mark.parametrize(
    ("seed", "density", "round_up"),
    [
        (1, 0.05, ["rows", "cols"]),
        (2, 0.3, ["cols", "rows"]),
        (3, 0.15, ["rows"]),
        (4, 0.15, []),
    ],
)
def test_lookups_agree_with_brute_force(package, seed, density, round_up):
    chance = random.Random(seed)
    axes = {
        "cols": sorted(chance.sample(range(-4, 12), 4)),
        "dtype": ["b", "ab", "a"],
        "fused": [False, True],
        "rows": sorted(chance.sample(range(1, 16), 4)),
        "arch": list(CUBINS),
    }
    everything = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    declared = [
        each | {"_archs": [each["arch"]]} for each in everything if chance.random() < density
    ]
    chance.shuffle(declared)
    kept = sorted({point["rows"] for point in declared})
    kept.pop(chance.randrange(len(kept)))

    package.write("host_only.bzl", HOST_ONLY)
    package.write("probe.cc", ORACLE_PROBE)
    fields = " ".join(f"{axis}={{{{ {axis} }}}}" for axis in sorted(axes))
    package.write("k.j2", f'const char* {{{{ symbol }}}}() {{ return "{fields}"; }}')
    package.declare(
        library(
            language="cuda",
            compile=Starlark("host_only"),
            file_name="{arch}_{rows}.cc",
            deps=["@rules_cuda//cuda:runtime"],
            points=declared,
            batch=["cols", "dtype", "fused"],
            key=["cols", "dtype", "fused", "rows"],
            round_up=round_up,
        ),
        binary(),
        loads='load(":host_only.bzl", "host_only")',
    )
    package.build(":probe", f"--//.:k.select=rows={','.join(map(str, kept))}")

    linked = [point for point in declared if point["rows"] in kept]
    queries = [
        (
            {
                "cols": chance.choice(axes["cols"]) + chance.choice([0, 0, 0, -1, 1]),
                "dtype": chance.choice([*axes["dtype"], "aa", "c"]),
                "fused": chance.random() < 0.5,
                "rows": chance.choice(axes["rows"]) + chance.choice([0, 0, 0, -1, 1]),
            },
            chance.choice(GPUS),
        )
        for _ in range(5000)
    ]
    lines = "\n".join("{cols} {dtype} {fused:d} {rows} ".format(**k) + str(g) for k, g in queries)
    expected = [oracle(linked, round_up, key, gpu) for key, gpu in queries]
    assert 100 < expected.count("miss") < len(expected) - 100
    assert package.execute("probe", stdin=lines) == expected


def test_the_dispatcher_and_the_report_choose_as_the_build_does(package):
    rivals = [
        {"dtype": "a", "width": index, "place": place, "_archs": [arch]}
        for index, (archs, _) in enumerate(BEST_CODE)
        for place, arch in enumerate(archs)
    ]
    package.write("host_only.bzl", HOST_ONLY)
    declare(
        package,
        template='const char* {{ symbol }}() { return "{{ place }}"; }',
        language="cuda",
        compile=Starlark("host_only"),
        file_name="{width}_{place}.cc",
        deps=["@rules_cuda//cuda:runtime"],
        points=rivals,
        key=["dtype", "width"],
        loads='load(":host_only.bzl", "host_only")',
    )
    package.build(":probe", ":k.report")
    reported = json.loads((package.bin / "k.report.json").read_text())["points"]
    for index, (_, winners) in enumerate(BEST_CODE):
        answers = {gpu: ask(package, f"a {index} {gpu}") for gpu in winners}
        assert {gpu: None if a[1:] else int(a[0]) for gpu, a in answers.items()} == winners
        reachable = [p["params"] for p in reported if p["reachable"]]
        places = {params["place"] for params in reachable if params["width"] == index}
        assert places == set(winners.values()) - {None}


def test_the_keys_fields_can_keep_their_written_order_and_any_name(package):
    point = {"n": -(2**63), "errno": 2, "Key": 3}
    package.write("k.j2", "const char* {{ symbol }}() { return nullptr; }")
    package.write(
        "probe.cc",
        """\
        #include <cerrno>
        #include "./k.dispatch.h"
        #include "./plain.dispatch.h"
        int main() {
          return errno = !k::find({INT64_MIN, 2, 3}) || !plain::find({3, 2, INT64_MIN});
        }
        """,
    )
    package.declare(
        library(points=[point], key=list(point), key_order="written", deps=[":plain"]),
        library("plain", points=[point], key=list(point), key_order="alphabetical"),
        binary(),
    )
    package.build(":probe")
    package.execute("probe")


def test_the_template_may_name_its_own_function(package):
    template = """\
    template <int> const char* {{ dtype }}_text();
    template <> const char* {{ dtype }}_text<{{ width }}>() { return "{{ dtype }} {{ width }}"; }
    """
    declare(package, template=template, function="{{ dtype }}_text<{{ width }}>")
    package.build(":probe")
    assert ask(package, "fp16 128", "bf16 64") == ["fp16 128", "bf16 64"]
    assert package.sources("k")["k_fp16_width64.cc"].splitlines()[1:] == [
        'template <> const char* fp16_text<64>() { return "fp16 64"; }'
    ]
