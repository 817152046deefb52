"""Variables of a header that a point may have a say in."""

import pytest
from workbench import COMPILERS, advised_state

OPAQUE = "#pragma once\ninline int opaque(int x) { volatile int y = x; return y; }\n"
TILE = "inline int tile() { return opaque(TILE); }\n"
MACRO = "#define TILE {{ n }}"
LIMIT = "inline int limit = TILE;"
SMEM = "inline int smem() { static const int v = tile(); return v; }"

# The header, the template's text before and after it, what the point shows, and the cause.
CASES = {
    "a cached value": (
        TILE + SMEM,
        MACRO,
        "",
        "smem()",
        "smem::v: the template's macros may change",
    ),
    "a singleton": (
        "struct Cfg { int t = opaque(TILE); static Cfg& get() { static Cfg c; return c; } };",
        MACRO,
        "",
        "Cfg::get().t",
        "Cfg::get::c: ",
    ),
    "a map": (
        f"#include <map>\n{TILE}"
        "inline int look() { static std::map<int, int> m{{0, tile()}}; return m[0]; }",
        MACRO,
        "",
        "look()",
        "look::m: ",
    ),
    "a hook": (TILE + "inline int (*hook)() = &tile;", MACRO, "", "hook()", "hook: "),
    "a flag": (
        "static int limit;\n"
        "inline void init() { static bool done; if (!done) limit = TILE; done = true; }",
        MACRO,
        "",
        "(init(), limit)",
        "init::done: ",
    ),
    "a later declarator": ("inline int a = 0, b = TILE;", MACRO, "", "b", "b: "),
    "a weak function": (
        "",
        "",
        "[[gnu::weak]] int mine() { return {{ n }}; }",
        "mine()",
        "mine: the template defines it as weak",
    ),
    "a constant": (LIMIT, "constexpr int TILE = {{ n }};", "", "limit", "the template's `TILE`"),
    "a function": (
        "int tile();\n" + SMEM,
        "",
        "int tile() { return {{ n }}; }",
        "smem()",
        "h.h may use the template's `tile`",
    ),
    "two declarations": ("extern int x;", "", "inline int x = {{ n }};", "x", "both the template"),
}


def template(bench, header, before, after, value):
    bench.write("h.h", OPAQUE + header + "\n")
    function = f"void {{{{ symbol }}}}() {{ SHOW(value, {value}); }}"
    return "\n".join(['#include "show.h"', before, '#include "h.h"', after, function])


def refusal(bench, text, *flags, **options):
    bench.generate("k1", text, [1])
    return bench.compile("k1", *flags, succeeds=False, **options)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("case", CASES)
def test_the_build_stops_and_its_advice_gives_each_point_its_own(bench, case, compiler):
    *parts, cause = CASES[case]
    text = template(bench, *parts)
    messages = refusal(bench, text, compiler=compiler)
    assert cause in messages
    assert not (bench.folder / "k1.o").exists()
    state = advised_state(messages) + ",tile=private"
    objects = bench.build_points(text, values=[1, 2], compiler=compiler, state=state)
    bench.build_main([1, 2])
    assert bench.values_of("main.o", *objects) == {"value": [1, 2]}


@pytest.mark.parametrize(("choice", "values"), [("private", [1, 2]), ("shared", [1, 1])])
def test_points_in_two_shared_libraries(bench, choice, values):
    text = template(bench, LIMIT, MACRO, "", "limit")
    assert 'state = {"limit": "private"}' in refusal(bench, text)
    bench.build_points(text, "-fPIC", values=[1, 2], state=f"limit={choice}")
    for n in [1, 2]:
        bench.link("-shared", f"k{n}.o", output=f"{n}.so")
    bench.build_main([1, 2])
    assert bench.values_of("main.o", "./1.so", "./2.so") == {"value": values}


def test_a_points_own_options_raise_the_doubt_only_where_they_reach(bench):
    text = template(bench, LIMIT, "", "", "limit")
    assert "limit: the point has _copts" in refusal(bench, text, "-DTILE=1", own_options="1")
    text = template(bench, "inline int calls;", MACRO, "", "++calls")
    objects = bench.build_points(text, "-DOTHER={n}", values=[1, 2], own_options="1")
    bench.build_main([1, 2])
    assert bench.values_of("main.o", *objects) == {"value": [1, 2]}


@pytest.mark.parametrize("setting", ["#define TILE {}", "constexpr int TILE = {};"])
def test_the_link_compares_what_another_header_changes(bench, setting):
    header = "inline int limit() { static int v = opaque(TILE); return v++; }"
    for n in [1, 2]:
        bench.write(f"tile_{n}.h", setting.format(n))
    bench.build_main([1, 2])
    text = template(bench, header, '#include "tile_{{ n }}.h"', "", "limit()")
    messages = bench.link("main.o", *bench.build_points(text, values=[1, 2]), succeeds=False)
    assert advised_state(messages) == "limit::v=private"
    text = template(bench, header, '#include "tile_2.h"', "", "limit()")
    objects = bench.build_points(text, values=[1, 2])
    assert bench.values_of("main.o", *objects) == {"value": [2, 3]}


def test_a_file_that_many_headers_include_without_a_guard_raises_no_doubt(bench):
    bench.write("prologue.h", "#pragma GCC diagnostic push\n")
    bench.write("other.h", '#include "prologue.h"\n')
    before = MACRO + '\n#include "other.h"'
    text = template(bench, '#include "prologue.h"\ninline int calls;', before, "", "++calls")
    bench.build_main()
    assert bench.values_of("main.o", *bench.build_points(text)) == {"value": [1, 2]}


def test_what_a_macro_expands_to_in_the_template_is_the_points_own(bench):
    header = "#define CACHED(x) inline int get() { static int v = opaque(x); return v; }"
    objects = bench.build_points(template(bench, header, "", "CACHED({{ n }})", "get()"))
    bench.build_main()
    assert bench.values_of("main.o", *objects) == {"value": [16, 32]}


def test_a_specialisation_is_known_by_its_name_and_not_by_its_return_type(bench):
    header = "inline int calls;\nextern void report();"
    after = "template <int> void run();\ntemplate <> void run<{{ n }}>() {}"
    objects = bench.build_points(template(bench, header, "", after, "++calls"), values=[1, 2])
    bench.build_main([1, 2])
    assert bench.values_of("main.o", *objects) == {"value": [1, 2]}
