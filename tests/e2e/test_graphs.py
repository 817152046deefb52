"""Libraries, subsets and chains in any graph, linked statically and dynamically."""

import random

import pytest
from consumer import call
from samples import library

ANY_NUMBER = "LINKABLE_MORE_THAN_ONCE"
WIDTHS = [8, 16, 32, 64]

# The probe is compiled once, so it must get the dispatchers' headers without their points.
HEADERS_ONLY = """\
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _impl(ctx):
    return [CcInfo(compilation_context = ctx.attr.of[CcInfo].compilation_context)]

headers_only = rule(_impl, attrs = {"of": attr.label()})
"""

# Library b calls a static library that nothing else uses, so the order of the link matters.
PROBE = """\
#include <cstdio>
#include "./a.dispatch.h"
#include "./b.dispatch.h"
int main() {
  printf("%zu %zu", a::built().size(), b::built().size());
  for (int width : {1, 9, 17, 33}) {
    const auto first = a::find({width});
    const auto second = b::find({width});
    printf(" %d %d", first ? (*first)() : 0, second ? (*second)() : 0);
  }
}
"""


def declare(package, *targets):
    package.write("a.j2", "int {{ symbol }}() { return {{ width }}; }")
    package.write("b.j2", "int same(int); int {{ symbol }}() { return same({{ width }}); }")
    package.write("same.cc", "int same(int x) { return x; }")
    package.write("headers_only.bzl", HEADERS_ONLY)
    package.write("probe.cc", PROBE)
    package.write("empty.cc", "")
    common = {"points": [{"width": w} for w in WIDTHS], "signature": "int()", "round_up": ["width"]}
    package.declare(
        call("cc_library", name="same", srcs=["same.cc"], linkstatic=True, tags=[ANY_NUMBER]),
        library("a", template="a.j2", **common),
        library("b", template="b.j2", deps=[":same"], batch=["width"], **common),
        call("cc_library", name="both", deps=[":a", ":b"]),
        call("headers_only", name="headers", of=":both"),
        call("cc_library", name="main", srcs=["probe.cc"], copts=["-std=c++17"], deps=[":headers"]),
        *targets,
        loads='load(":headers_only.bzl", "headers_only")\n'
        'load("@rules_cc//cc:cc_shared_library.bzl", "cc_shared_library")',
    )


def expected(points):
    widths = [[width for name, width in points if name == each] for each in "ab"]
    served = [
        min((w for w in each if w >= x), default=0) for x in [1, 9, 17, 33] for each in widths
    ]
    return " ".join(map(str, [*map(len, widths), *served]))


def subset(name, deps, widths):
    return call(
        "kernel_subset", name=name, deps=deps, select=["width=" + ",".join(map(str, widths))]
    )


def random_graph(chance, prefix):
    """Returns declarations, and the points that each target links according to the manual."""
    links, targets = {}, []
    for index, own in enumerate("aaabbb"):
        name, kept = f"{prefix}{own}{index}", chance.sample(WIDTHS, chance.choice([1, 1, 2]))
        links[name] = {(own, width) for width in kept}
        targets.append(subset(name, [f":{own}"], kept))
    dispatchers = list(links)
    for index in range(12):
        name = f"{prefix}{index}"
        kind = chance.choice(["subset", "subset", "subset", "chain", "cc_library"])
        recent = list(links) if kind != "chain" else dispatchers
        deps = chance.sample(recent, chance.choice([1, 2]))
        labels = [f":{dep}" for dep in deps]
        links[name] = set().union(*(links[dep] for dep in deps))
        if kind == "subset":
            widths = sorted({width for _, width in links[name]})
            kept = chance.sample(widths, (len(widths) + 1) // 2)
            links[name] = {point for point in links[name] if point[1] in kept}
            targets.append(subset(name, labels, kept))
        elif kind == "chain":
            targets.append(
                call("kernel_chain", name=name, backends=dict(zip(deps, labels, strict=True)))
            )
        else:
            edge = chance.choice(["deps", "implementation_deps"])
            targets.append(call("cc_library", name=name, srcs=["empty.cc"], **{edge: labels}))
        if kind == "chain" or (kind == "subset" and len(deps) == 1 and deps[0] in dispatchers):
            dispatchers.append(name)
    return targets, links


def test_random_graphs_link_the_union_of_their_selections(package):
    targets, programs = [], {}
    for seed in range(3):
        chance = random.Random(seed)
        declared, links = random_graph(chance, f"n{seed}_")
        targets += declared
        for index in range(6):
            roots = []
            while len(roots) < 2 or {name for root in roots for name, _ in links[root]} != {
                "a",
                "b",
            }:
                roots.append(chance.choice([name for name in links if name not in roots]))
            if index == 0:  # A library, beside what is made of it.
                links["a"] = {("a", width) for width in WIDTHS}
                roots.append("a")
            programs[name := f"p{seed}_{index}"] = set().union(*(links[root] for root in roots))
            links.pop("a", None)
            deps = [":main", *(f":{root}" for root in roots)]
            targets.append(call("cc_binary", name=name, deps=deps, linkstatic=index % 2))
    declare(package, *targets)
    build = package.build(*(f":{name}" for name in programs))
    assert len(build.kernels) <= len(WIDTHS) + 1
    assert len(set(map(expected, programs.values()))) > 5
    for name, points in programs.items():
        assert package.execute(name) == [expected(points)], name


@pytest.mark.parametrize("shared", ["linkshared", "cc_shared_library"])
def test_shared_libraries_each_bring_their_points(package, shared):
    targets = []
    for width in [16, 32]:
        name = f"only{width}"
        text = '#include "./a.dispatch.h"\nint at%d = a::get({%d})();'
        package.write(name + ".cc", text % (width, width))
        targets += [
            call("kernel_subset", name=name, deps=[":both"], select=[f"width={width}"]),
            call(
                "cc_library",
                name=name + "_user",
                srcs=[name + ".cc"],
                copts=["-std=c++17"],
                deps=[name],
                alwayslink=True,
            ),
            call("cc_binary", name=name + ".so", linkshared=True, deps=[name + "_user"])
            if shared == "linkshared"
            else call("cc_shared_library", name=name + ".so", deps=[name + "_user"]),
        ]
    edge = "srcs" if shared == "linkshared" else "dynamic_deps"
    own = call("kernel_subset", name="own", deps=[":a"], select=["width=8"])
    program = {"deps": [":main", ":own"], edge: [":only16.so", ":only32.so"]}
    declare(
        package,
        *targets,
        own,
        call("cc_binary", name="p", linkopts=["-Wl,--no-as-needed"], **program),
    )
    package.build(":p")
    points = {("a", 8), *((name, width) for name in "ab" for width in [16, 32])}
    assert package.execute("p") == [expected(points)]
