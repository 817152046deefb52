"""Two points that share a variable must define it alike."""

import re

import pytest
from workbench import COMPILERS, LINKERS, Workbench

HEADER = """\
#define TWICE (2 * TILE)
#define QUOTE(x) #x
#define TEXT(x) QUOTE(x)
int compute(int);
template <int> void launch() {}
constexpr int kTile = TILE;
namespace lib {
inline int number = TILE;
inline char buffer[TILE];
inline const char* text = TEXT(TILE);
inline void (*function)() = launch<TILE>;
inline int computed = compute(TWICE);
inline int indirect = compute(kTile);
#if TILE > 16
inline int chosen = compute(1);
#else
inline int chosen = compute(2);
#endif
inline int& first() { static int instance = compute(TILE); return instance; }
inline int& second() { static int instance = compute(0); return instance; }
inline int unrelated = compute(1);
inline int equal = SAME;
inline int equally_computed = compute(SAME);
}
"""

TEMPLATE = """\
#include "shared.h"
using namespace lib;
static void* volatile sink;
template <class... T> void use(T&... x) { ((sink = (void*)&x), ...); }
void {{ symbol }}() {
  use(number, buffer, text, function, first(), second(), equal);
}
"""

CONFLICTS = {
    ("lib::number", "values"),
    ("lib::buffer", "sizes"),
    ("lib::text", "values"),
    ("lib::function", "values"),
    ("lib::computed", "initialisers"),
    ("lib::indirect", "initialisers"),
    ("lib::chosen", "initialisers"),
    ("lib::first()::instance", "initialisers"),
}


@pytest.fixture(scope="module", params=COMPILERS)
def built(request, tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("definitions"))
    bench.write("shared.h", HEADER)
    bench.build_points(TEMPLATE, "-fPIC", "-D", "TILE={n}", "-DSAME=3", compiler=request.param)
    return bench


@pytest.mark.parametrize("linker", LINKERS)
def test_the_linker_names_each_variable_that_differs(built, linker):
    messages = built.link("-shared", "k16.o", "k32.o", linker=linker, succeeds=False)
    named = re.findall(r"two points share (\S+) .*?but give it different (\w+)", messages)
    assert set(named) == CONFLICTS
    assert "k16.o" in messages
    assert "k32.o" in messages


def test_constants_of_two_headers_with_one_name(bench):
    for n in [16, 32]:
        bench.write(f"only_{n}.h", f"inline constexpr long kOnly[4] = {{{n}}};")
    template = """\
    #include "only_{{ n }}.h"
    void {{ symbol }}() { const long* volatile only = kOnly; }
    """
    messages = bench.link("-shared", *bench.build_points(template, "-fPIC"), succeeds=False)
    assert "two points share kOnly but give it different values" in messages
    assert re.search(r"of k32 .*multiple definition.*of k16 ", messages)
