"""The text of a batch. tests/wrapper builds and runs such texts."""

import random

import pytest

from kernelgen.generate.batch import Member, join, text_of
from kernelgen.model import UserError


def members(text):
    texts = {n: text.replace("SYMBOL", f"kg_{n}").replace("VALUE", str(n)) for n in [1, 2]}
    return [Member(f"kg_{n}", f"n={n}", text) for n, text in texts.items()]


@pytest.mark.parametrize(
    ("prelude", "body"),
    [
        ('#include "a.h"', "__global__ void SYMBOL_kernel() {}\nvoid SYMBOL() {}"),
        ("using T = float;\nint shared();\nusing namespace a;", "void SYMBOL(T) {}"),
        ("template <int> int text();", "template <> int text<VALUE>() { return 0; }"),
        ('// }\nconstexpr char k[] = R"(}")";', "template <> int text_VALUE<64>() { return 1; }"),
        ("#if A\n#include <a>\n#endif", "#if VALUE == 1\nvoid SYMBOL() {}\n#endif"),
    ],
)
def test_the_prelude_is_written_once_and_the_bodies_stay_as_they_are(prelude, body):
    bodies = "\n".join(member.text for member in members("\n" + body))
    assert text_of(join(members(f"{prelude}\n{body}"))) == f"{prelude}\n{bodies}"


@pytest.mark.parametrize(
    "text",
    [
        "void run(Tag<VALUE>) {}",
        "#ifndef ONCE\n#define ONCE\nstatic int calls;\n#endif",
        "namespace SYMBOL_own { int x; }\nusing namespace SYMBOL_own;",
        "inline namespace SYMBOL_own { int x; };",
        "int SYMBOL_x = 1, y = 2;",
        "REGISTER(VALUE)\nvoid SYMBOL() {}",
        "} int x; {",
    ],
)
def test_what_may_define_a_name_for_the_next_point_is_refused(text):
    with pytest.raises(UserError, match=r"\(n=1\) cannot be batched: .*symbol }}_own"):
        join(members(text))


def test_any_text_is_joined_or_refused():
    pieces = [*"{}()[]<>;,:=*&~\"'\\#\n", "::", "/*", "//", 'R"(', "x", "SYMBOL", "VALUE"]
    pieces += ["template", "template <>", "namespace", "using", "struct", "enum", "typedef"]
    pieces += ["void SYMBOL() {}", "\n#if x\n", "\n#else\n", "\n#endif\n", "\n#define x"]
    chance = random.Random(0)
    joined = 0
    for _ in range(1500):
        text = " ".join(chance.choices(pieces, k=chance.randrange(8)))
        try:
            result = text_of(join(members(text)))
        except UserError:
            continue
        assert result.count("void kg_2() {}") == text.count("void SYMBOL() {}") or "/" in text
        joined += 1
    assert joined > 100
