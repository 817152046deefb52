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

NAMES = "number buffer text function computed indirect chosen first::instance second::instance"
NAMES += " unrelated equal equally_computed"
ALIKE = ["second", "unrelated", "equal", "equally_computed"]


@pytest.fixture(scope="module", params=COMPILERS)
def built(request, tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("definitions"))
    bench.write("shared.h", HEADER)
    bench.build_points(
        TEMPLATE,
        "-fPIC",
        "-D",
        "TILE={n}",
        "-DSAME=3",
        compiler=request.param,
        state=",".join(f"lib::{name}=shared" for name in ALIKE),
    )
    return bench


@pytest.mark.parametrize("linker", LINKERS)
def test_the_linker_names_each_variable_that_differs(built, linker):
    messages = built.link("-shared", "k16.o", "k32.o", linker=linker, succeeds=False)
    named = set(re.findall(r"two points share lib::(\S+) .*?but give it different", messages))
    assert named == {name for name in NAMES.split() if name.split("::")[0] not in ALIKE}
    assert "set state = {'lib::number': 'private'}" in messages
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
    assert "two points share kOnly (kOnly) but give it different values" in messages
    assert re.search(r"of k32 .*multiple definition.*of k16 ", messages)


def test_a_variable_that_is_declared_shared_must_still_have_one_size(bench):
    bench.write("shared.h", HEADER)
    objects = bench.build_points(TEMPLATE, "-fPIC", "-DTILE={n}", "-DSAME=3", state="lib=shared")
    messages = bench.link("-shared", *objects, succeeds=False)
    named = re.findall(r"two points share (\S+) .*?different (\w+)", messages)
    assert set(named) == {("lib::buffer", "sizes")}


@pytest.mark.parametrize(
    "flags",
    [["-D", "TILE={n}"], ["-Wp,-DTILE={n}"], ["-include", "tile_{n}.h"], ["@tile_{n}.options"]],
)
def test_every_way_for_an_option_to_set_a_macro_counts(bench, flags):
    for n in [16, 32]:
        bench.write(f"tile_{n}.h", f"#define TILE {n}")
        bench.write(f"tile_{n}.options", f"-DTILE={n}")
    bench.write("pool.h", "int compute(int);\ninline int pool = compute(TILE);")
    objects = bench.build_points('#include "pool.h"\nvoid {{ symbol }}() {}', "-fPIC", *flags)
    assert "two points share pool " in bench.link("-shared", *objects, succeeds=False)
