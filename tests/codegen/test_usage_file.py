"""Usage files as programs and people leave them."""

import random
import re

import pytest

from kernelgen.model import UserError
from kernelgen.usage_file import parse

LINE = '{"version": 1, "library": "@m//p:k", "params": {"x": %s}}'


def read(text):
    records, warnings = parse("f", text.encode())
    return [record.params.get("x") for record in records], warnings


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (LINE % 32 + "\r\n\r\n\ufeff " + LINE % "true", ["32", "true"]),
        (LINE % r'"\u00e9\u2192\ud83d\ude00\u0022\\u00e9"', ['é→😀"\\u00e9']),
        (LINE % 0.1 + LINE % "null" + LINE % '[1, ["a"]]', ["0.1", "none", "(1,(a))"]),
    ],
)
def test_values(text, values):
    assert read(text) == (values, [])


def test_what_is_skipped_is_named_with_its_cause():
    values, warnings = read(f"<<<<<<< HEAD\n{LINE % 1}\n=======\n{LINE[:30]}{LINE % 2}\n{LINE[:5]}")
    assert values == ["1", "2"]
    found = [re.search(r"line (\d).*(merge|killed)", warning).groups() for warning in warnings]
    assert found == [("1", "merge"), ("3", "merge"), ("4", "killed"), ("5", "killed")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("library,x\nk,1", "f, line 1: it is not a complete JSON object"),
        (LINE % "[{}]", "axis x is [{}]"),
    ],
)
def test_a_faulty_file(text, words):
    with pytest.raises(UserError, match=re.escape(words)):
        read(text)


def test_random_damage_leaves_other_lines_whole():
    choose = random.Random(2).choice
    line = LINE % r'"\ud83d\ude00"'
    for _ in range(300):
        at = choose(range(len(line)))
        damaged = (
            line[:at] + choose(["", "\\u", "\\ud83d", '"', "{", "\\"]) + choose(["", line[at:]])
        )
        try:
            assert read(f"{damaged}\n{LINE % 7}")[0][-1] == "7"
        except UserError as error:
            assert str(error).startswith("f, line 1: ")
