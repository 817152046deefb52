"""Candidates, points that decline, and values that are tuples, floats or None."""

import json

from cases import VALUE_TEXTS
from consumer import Starlark, call
from samples import binary, library

PRELUDE = """\
#include <cmath>
#include <cstdio>
#include "./k.dispatch.h"
template <typename Action>
void attempt(Action action) {
  try {
    action();
  } catch (const kernelgen::MissingKernel& error) {
    puts(error.what());
  }
}
"""


def test_tuples_floats_and_none_reach_every_part(package, add_usage):
    package.write(
        "k.j2",
        """\
        {% set rows, columns = tile %}
        const char* {{ symbol }}() { return "{{ rows }} {{ tile[1] }} {{ eps }} {{ window }}"; }
        """,
    )
    main = """
    using Params = k::Kernel::Params;
    template <typename A, typename B> constexpr bool same = std::is_same_v<A, B>;
    static_assert(same<decltype(k::Key::tile), std::array<int64_t, 2>>);
    static_assert(same<decltype(k::Key::window), std::optional<int64_t>>);
    static_assert(same<decltype(Params::eps), double>);
    static_assert(same<decltype(Params::pair), std::tuple<std::string_view, std::array<bool, 1>>>);
    int main() {
      const k::Kernel kernel = k::get({1e-5, {"a", {true}}, {128, 64}, std::nullopt});
      printf("%s: %s\\n", kernel.point.data(), kernel());
      const Params& params = kernel.params;
      printf("%d %s %s %s\\n", int(params.tile[0]), std::get<0>(params.pair).data(),
             params.class_.data(), params.huge.data());
      attempt([] { puts(k::get({0.1, {"a", {true}}, {64, 64}, 32})()); });
      attempt([] { puts(k::get({NAN, {"a", {false}}, {1, 2}, std::nullopt})()); });
      for (double x; scanf("%la", &x) == 1;) attempt([&] { k::get({x, {"b", {}}, {}, 0}); });
      for (const k::Kernel& each : k::built()) {
        if (k::get(each.key).point != each.point) return 1;
      }
    }
    """
    package.write("probe.cc", PRELUDE + main)
    axes = {"eps": [1e-5, 0.1], "tile": [(128, 64), (64, 64)], "window": [None, 32]}
    others = {"pair": ("a", (True,)), "huge": 2**64}
    package.declare(
        library(
            points=Starlark(
                f"[p | {others} | {{'class': (1,) * int(p['tile'][0] / 64)}} "
                f"for p in {call('product', **axes)}]"
            ),
            key=["eps", "pair", "tile", "window"],
            batch=["window", "eps", "pair", "class", "huge"],
            spellings={"window": {None: "all"}},
        ),
        binary(),
    )
    build = package.build(":probe", ":k.report", "--//.:k.select=tile!=64x64")
    assert build.kernels == ["k_tile128x64"]
    usage = package.folder / "usage.jsonl"
    lines = package.execute("probe", KERNELGEN_USAGE_FILE=str(usage))
    point = f"class=(1,1) eps=1e-05 huge={2**64} pair=(a,(true)) tile=(128,64) window=none"
    assert lines[:3] == [
        f"{point}: 128 64 1e-05 all",
        f"128 a (1,1) {2**64}",
        "//.:k has no kernel for eps=0.1 pair=(a,(true)) tile=(64,64) window=32.",
    ]
    assert "  leave out --//.:k.select" in lines
    assert "//.:k has no kernel for eps=nan pair=(a,(false)) tile=(1,2) window=none." in lines

    # A miss writes a float as the rules do.
    texts = {value.hex(): text for value, text in VALUE_TEXTS if isinstance(value, float)}
    misses = [line for line in package.execute("probe", stdin=" ".join(texts)) if "=(b," in line]
    assert [line.split("eps=")[1].split()[0] for line in misses] == list(texts.values())

    records = [json.loads(line)["params"] for line in usage.read_text().splitlines()]
    first = {"eps": 1e-5, "huge": 2**64, "pair": ["a", [True]], "tile": [128, 64], "window": None}
    assert records[0] == first | {"class": [1, 1]}
    assert records[2] == {"eps": "nan", "pair": ["a", [False]], "tile": [1, 2], "window": None}
    report = json.loads((package.bin / "k.report.json").read_text())
    assert [r["value"] for r in report["by_value"] if r["axis"] == "window"] == [None, 32]

    usage.write_text("".join(usage.read_text().splitlines(keepends=True)[:2]))
    add_usage(usage.name)
    listed = package.manifest("k", "--//.:k.usage=@workload")
    assert [each["params"] for each in listed] == records[:2]


def test_candidates_come_in_order_and_fall_through(package):
    package.write(
        "k.j2", "int {{ symbol }}(int n) { return n > {{ limit }} ? -1 : {{ align * width }}; }"
    )
    package.write("last.j2", "int {{ symbol }}(int n) { return n > 99 ? -1 : 0; }")
    main = """
    #include "./chain.dispatch.h"
    static_assert(std::is_same_v<decltype(chain::Kernel::Params::limit), std::optional<int64_t>>);
    int main() {
      for (int align, width, n; scanf("%d %d %d", &align, &width, &n) == 3;) {
        for (const auto& each : chain::candidates({align, width, {}})) {
          const auto& params = each.params;
          printf("%s %d/%d/%d/%s=%d, ", each.backend.data(), int(params.align), int(params.width),
                 int(params.limit.value_or(0)), params.tag.data(), each(n));
        }
        printf("%zu\\n", k::candidates({align, width, {}}).size());
        attempt([&] { printf("%d\\n", k::call({align, width, {}}, n)); });
        attempt([&] { puts(chain::call({align, width, {}}, n).backend.data()); });
        const chain::Key key{align, width, {}};
        const auto run = [&](const auto& kernel) { return kernel(n); };
        if (chain::detail::serve(key, run) != chain::call(key, n).result) return 1;
        if (n == 2 && k::detail::serve({align, width, {}}, run) != 64) return 1;
      }
    }
    """
    package.write("probe.cc", PRELUDE + main)
    shared = {
        "signature": "int(int)",
        "key": ["align", "width", "window"],
        "round_up": ["width"],
        "divides": ["align"],
    }
    declared = [(2, 8, 1), (8, 8, 1), (3, 8, 1), (8, 8, 2), (1, 16, 3)]
    package.declare(
        library(
            points=[
                {"align": align, "width": width, "limit": limit, "tag": 1, "window": None}
                for align, width, limit in declared
            ],
            batch=["align", "width", "limit"],
            declined="result == -1",
            **shared,
        ),
        library(
            "last",
            template="last.j2",
            points=[{"align": 1, "width": 99, "tag": "z", "window": each} for each in [None, 4]],
            batch=["window"],
            **shared,
        ),
        call("kernel_subset", name="few", select=["align!=8,3"], deps=[":k"]),
        call("kernel_chain", name="inner", backends={"fast": ":k"}),
        call(
            "kernel_chain",
            name="chain",
            backends={"fast": ":inner", "last": ":last"},
            declined="result < 0",
        ),
        # Two selections of one library offer each point once.
        call("cc_library", name="both", deps=[":few", ":chain"]),
        binary(dep=":both"),
    )
    package.build(":probe")

    def ask(query):
        return package.execute("probe", stdin=query)

    assert ask("16 5 2") == [
        "fast 8/8/1/1=-1, fast 8/8/2/1=64, fast 2/8/1/1=-1, fast 1/16/3/1=16, last 1/99/0/z=0, 4",
        "64",
        "fast",
    ]
    assert ask("6 8 1")[1:] == ["24", "fast"]
    assert ask("0 8 3")[1:] == ["16", "fast"]
    assert ask("9 8 4")[1:] == [
        "Every point of //.:k for window=none width=8 align=9 declined the call:",
        "  align=3 limit=1 tag=1 width=8 window=none",
        "  align=1 limit=3 tag=1 width=16 window=none",
        "last",
    ]
    assert ask("1 17 0")[:2] == [
        "last 1/99/0/z=0, 0",
        "//.:k has no kernel for window=none width=17 align=1.",
    ]
