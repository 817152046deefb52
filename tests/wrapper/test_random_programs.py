"""In random programs, each point gives what it gives alone, or the build says what to write.

KERNELGEN_TEST_SEEDS asks for more programs.
"""

import os
import random

import pytest
from workbench import advised_state

from kernelgen.model import UserError

VALUES = [1, 2]

COMMON = """\
#pragma once
#define QUOTE(x) #x
#define QUOTED(x) QUOTE(x)
inline int opaque(int x) { volatile int y = x; return y; }
inline int pick(int) { return 1; }
"""

# The same for every point, so it stays shared.
COUNTER = "#pragma once\ninline int tick() { static int ticks; return ++ticks; }\n"

# Each defines `get@()` from the expression VALUE. `@` stands for a number.
HOLDERS = [
    "inline int get@() { return VALUE; }",
    "inline int get@() { static const int v = opaque(VALUE); return v; }",
    "inline int get@() { thread_local int v = opaque(VALUE); return v++; }",
    "inline int get@() { return [] { static int v = VALUE; return v++; }(); }",
    "inline int x@ = VALUE;\ninline int get@() { return x@++; }",
    "inline int w@ = 0, x@ = opaque(VALUE);\ninline int get@() { return x@ + w@; }",
    "static int x@ = VALUE;\nstatic int get@() { return x@++; }",
    "struct S@ { static inline int v = opaque(VALUE); };\ninline int get@() { return S@::v++; }",
    "template <class> int t@ = VALUE;\ninline int get@() { return t@<int>++; }",
    "inline int f@() { return VALUE; }\ninline int (*get@)() = f@;",
    "inline int f@() { return VALUE; }\ninline int (*const get@)() = f@;",
    "inline const long k@[4] = { VALUE - 1 };\ninline int get@() { return k@[opaque(0)]; }",
    "struct V@ { virtual int f() { return VALUE; } };\n"
    "inline int get@() { static V@ v; V@* volatile p = &v; return p->f(); }",
]

# How a header learns the point's value: the template's text before and after the include, the
# header's first line, and the expression.
CHANNELS = [
    ("#define N@ {{ n }}", "", "", "N@"),
    ("{% if n == 2 %}\n#define N@ 2\n{% endif %}", "", "#ifndef N@\n#define N@ 1\n#endif", "N@"),
    ("constexpr int n@ = {{ n }};", "", "", "n@"),
    ("using T@ = char[{{ n }}];", "", "", "int(sizeof(T@))"),
    ('#include "macro_{{ n }}.h"', "", "", "FROM_HEADER"),
    ("", "", "", "FROM_OPTION"),
    ("", "inline int n@() { return {{ n }}; }", "inline int n@();", "n@()"),
]

# Code of a template that could reach the points after it, and what shows whether it has.
LEAKS = [
    ("{% if n == 1 %}\n#define M@\n{% endif %}\n", "sizeof QUOTED(M@)"),
    ("{% if n == 1 %}\n#pragma pack(1)\n{% endif %}\nstruct P@ { char c; int i; };", "sizeof(P@)"),
    ("{% if n == 1 %}inline int pick(char) { return 9; }{% endif %}", "pick('a')"),
    (
        "{% set T = ['float', 'double'][n - 1] %}{{ T }} f@({{ T }} x) { return x; }",
        "sizeof f@(1.f)",
    ),
    ("using T@ = char[{{ n }}];", "sizeof(T@)"),
    ("int {{ symbol }}_@() { static int v = {{ n }}; return v++; }", "{{ symbol }}_@()"),
    *((holder.replace("VALUE", "{{ n }}"), "get@()") for holder in HOLDERS),
    *((holder.replace("VALUE", "5"), "get@()") for holder in HOLDERS),
]


def numbered(parts, number):
    return [part.replace("@", str(number)) for part in parts]


def template(includes, code, calls):
    shows = "".join(f"SHOW(v{index}, {call});\n" for index, call in enumerate(calls))
    head = ['#include "show.h"', '#include "common.h"', '#include "counter.h"', *includes]
    return "\n".join(head) + "\n", "\n".join(
        [*code, "void {{ symbol }}() {", "SHOW(ticks, tick());", shows, "}\n"]
    )


def alone(bench, text, *flags):
    """What the points show when each is a program of its own, built without the wrapper."""
    values = {}
    for n in VALUES:
        bench.generate("alone", text, [n])
        with_main = f"int main() {{ {bench.entry(n)}()(); }}"
        if "_own {" in text:
            with_main = f"using namespace {bench.entry(n).removesuffix('entry')}own;\n{with_main}"
        bench.write("alone.cc", bench.read("alone.cc") + with_main)
        options = [flag.format(n=n) for flag in flags]
        for name, shown in bench.values_of("-std=c++17", "-w", *options, "alone.cc").items():
            values.setdefault(name, []).extend(shown)
    return values | {"ticks": [1, 2]}


@pytest.fixture
def bench(bench):
    bench.write("common.h", COMMON)
    bench.write("counter.h", COUNTER)
    for n in VALUES:
        bench.write(f"macro_{n}.h", f"#define FROM_HEADER {n}\n")
    bench.build_main(VALUES)
    return bench


@pytest.mark.parametrize("seed", range(int(os.environ.get("KERNELGEN_TEST_SEEDS", "6"))))
def test_points_that_configure_their_headers(bench, seed):
    chance = random.Random(seed)
    includes, code = [], []
    for number in range(3):
        before, after, first, value = numbered(chance.choice(CHANNELS), number)
        holder = chance.choice(HOLDERS).replace("@", str(number)).replace("VALUE", value)
        bench.write(f"h{number}.h", f'#pragma once\n#include "common.h"\n{first}\n{holder}\n')
        includes += [before, f'#include "h{number}.h"']
        code.append(after)
    text = "".join(template(includes, code, [f"get{number}()" for number in range(3)]))
    flags = [chance.choice(["-O0", "-O2"]), "-DFROM_OPTION={n}"]

    state = ""
    for n in VALUES:
        bench.generate(f"k{n}", text, [n])
        options = [flag.format(n=n) for flag in flags]
        if messages := bench.compile(f"k{n}", *options, own_options="1", succeeds=None):
            state += advised_state(messages) + ","
    if state:
        bench.build_points(text, *flags, values=VALUES, own_options="1", state=state)
    if messages := bench.link("main.o", "k1.o", "k2.o", succeeds=None):
        state += advised_state(messages)
        bench.build_points(text, *flags, values=VALUES, own_options="1", state=state)
    assert "ticks" not in state
    assert bench.values_of("main.o", "k1.o", "k2.o") == alone(bench, text, *flags)


@pytest.mark.parametrize("seed", range(12))
def test_points_of_a_batch(bench, seed):
    chance = random.Random(seed)
    leaks = chance.sample(LEAKS[:6], 1) + chance.sample(LEAKS[6:], chance.randrange(3))
    chance.shuffle(leaks)
    code, calls = zip(*(numbered(leak, number) for number, leak in enumerate(leaks)), strict=True)
    head, body = template([], code, calls)
    for text in [head + body, head + "namespace {{ symbol }}_own {\n" + body + "}\n"]:
        try:
            bench.generate("k", text, VALUES)
        except UserError as error:
            refusal = str(error)
            continue
        bench.compile("k")
        assert bench.values_of("main.o", "k.o") == alone(bench, text)
        return
    assert "`#pragma pack(1)` would also reach" in refusal
