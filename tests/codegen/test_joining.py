"""The text of a batch. tests/compile builds and runs such texts."""

import random

import pytest

from kernelgen.generate import side_files
from kernelgen.generate.batch import join, join_texts
from kernelgen.generate.member import Member
from kernelgen.model import UserError


@pytest.mark.parametrize(
    "text",
    [
        '#include "a.h"\n__global__ void SYMBOL_kernel() {}\nvoid SYMBOL() {}\n',
        "using T = float;\nint shared();\nusing namespace a;\nvoid SYMBOL(T) {}\n",
        "template <int> int text();\ntemplate <> int text<VALUE>() { return 0; }\n",
        "template <> int text_VALUE<64>() { return 64; }\n",
        "void run(Tag<VALUE>) {}\ninline void hook(Tag<VALUE>) {}\n",
        "#if VALUE == 1\nvoid one() {}\n#else\nvoid two() {}\n#endif\n",
        "#ifndef ONCE\n#define ONCE\nstatic int calls;\n#endif\n",
    ],
)
def test_texts_that_do_not_clash_are_only_joined(text):
    texts = {f"s{n}": text.replace("SYMBOL", f"s{n}").replace("VALUE", str(n)) for n in [1, 2]}
    assert join_texts(texts) == "\n".join(texts.values())


def test_a_name_that_clashes_gets_a_namespace():
    texts = {name: f"static int x;\nint {name}() {{ return x; }}" for name in "ab"}
    assert join_texts(texts).splitlines()[2:] == [
        "namespace b_space { static int x; }",
        "int b() { using namespace ::b_space; return x; }",
    ]


def test_a_namespace_under_a_condition_is_declared_first():
    text = "int x;\n#if A\nnamespace n { static int y; }\n#endif"
    assert join_texts({"a": text, "b": text}).splitlines()[:2] == [
        "namespace n { namespace a_space1 {} }",
        "namespace a_space { int x; }",
    ]


def test_any_text_can_be_joined_and_keeps_its_lines():
    pieces = [*"{}()[]<>;,:=*&~\"'\\#\n", "::", "/*", "//", 'R"(', "x", "y", "FOO", "VALUE"]
    pieces += ["template", "template <>", "namespace", "using", "struct", "enum", "typedef"]
    pieces += ["operator", "static int x", "\n#if x\n", "\n#else\n", "\n#endif\n", "\n#define x"]
    chance = random.Random(0)
    edited = 0
    for _ in range(1500):
        text = " ".join(chance.choices(pieces, k=chance.randrange(12)))
        members = [Member(f"s{n}", f"n={n}", text.replace("VALUE", str(n))) for n in [1, 2]]
        try:
            joined = join(members)
        except UserError:
            continue
        assert len(joined.origins) == joined.text.count("\n") + 1
        assert side_files.declarations(members, joined).count("point\t") == 2
        edited += "_space" in joined.text
    assert edited > 20
