import pytest

from kernelgen.generate.kernel_template import KernelTemplate, load_template
from kernelgen.model import UserError

PARAMS = {"dtype": "fp16", "fused": False, "width": 64}


def render(text, **others):
    template = KernelTemplate("a/k.j2", {"a/k.j2": text} | others)
    return template.render(PARAMS, {"dtype": "__half", "width": "kWidth"}, "f")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ dtype }} {{ width }} {{ fused }} {{ symbol }}", "__half kWidth false f"),
        ("{{ dtype | value }} {{ width | value }} {{ fused | value }}", "fp16 64 false"),
        ("{{ width + 1 }} {{ not fused }} {{ dtype in ['fp16'] }}", "65 true true"),
        ("{{ 'vec<' ~ dtype ~ '>' }}", "vec<__half>"),
        ("{{ {'fp16': 2}[dtype] }}", "2"),
        ("{{ fused is false }} {{ fused is boolean }} {{ width is boolean }}", "true true false"),
        ("{% for i in range(width // 32) %}{{ i }}{{ loop.last }}{% endfor %}", "0false1true"),
        ("{% set twice = width * 2 %}{{ twice }}", "128"),
        ("{{ tile | default(8) }}{% if other is defined %}{{ other }}{% endif %}", "8"),
        ("<&>\n", "<&>\n"),
    ],
)
def test_rendering(text, expected):
    assert render(text) == expected


def render_values(text, **spellings):
    params = {"eps": 1e-5, "tile": [128, 64], "mix": ["a", [True, None]], "window": None}
    return KernelTemplate("k.j2", {"k.j2": text}).render(params, spellings, "f")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "{{ tile[0] }} {% set m, n = tile %}{{ m * n }} {{ tile | join(', ') }}",
            "128 8192 128, 64",
        ),
        ("{{ tile == (128, 64) }} {{ tile | length }} {{ '%dx%d' % tile }}", "true 2 128x64"),
        ("{% set a, (b, c) = mix %}{{ a }} {{ b }} {{ c is none }}", "a true true"),
        ("{{ window is none }} {{ window == none }} {{ window or -1 }}", "true true -1"),
        ("{{ eps * 2 }} {{ eps | value }}f {{ eps is float }}", "2e-05 1e-05f true"),
        ("{{ [tile, window] | tojson }}", "[[128, 64], null]"),
    ],
)
def test_tuples_floats_and_none_compute_alike_with_and_without_a_spelling(text, expected):
    assert render_values(text) == expected
    assert render_values(text, eps="E", tile="T", mix="M", window="W") == expected


@pytest.mark.parametrize("axis", ["tile", "window"])
@pytest.mark.parametrize("text", ["{{ X }}", "{{ '' ~ X }}", "{{ [X] | join }}"])
def test_a_tuple_or_none_prints_only_as_its_spelling(axis, text):
    assert render_values(text.replace("X", axis), **{axis: "Own"}) == "Own"
    with pytest.raises(UserError, match=r"has no spelling in C.*give .* a spelling"):
        render_values(text.replace("X", axis))


def test_other_templates_are_found_beside_it_and_from_the_root():
    others = {"a/near.j2": "{{ width }}", "b/far.j2": "{% macro m(x) %}<{{ x }}>{% endmacro %}"}
    text = "{% from 'b/far.j2' import m %}{% include 'near.j2' %}{{ m(dtype) }}"
    assert render(text, **others) == "kWidth<__half>"


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        ("\n{{ oops }}", "a/inner.j2:2: unknown variable 'oops'; the valid choices are: dtype,"),
        ("\n\n{{ 1 + }}", "a/inner.j2:3: unexpected 'end of print statement'"),
        ("{{ width | nofilter }}", "a/inner.j2:1: No filter named 'nofilter'"),
        ("\n{{ width // 0 }}", "a/inner.j2:2: .* by zero .point dtype=fp16 fused=false width=64."),
        ("{{ [1, 2] | random }}", "a/inner.j2:1: .*random would make each build differ"),
        ("{{ dtype.size }}", "a/inner.j2:1: .*'size'"),
    ],
)
def test_errors_give_the_file_and_line(inner, message):
    with pytest.raises(UserError, match=message):
        render("{% include 'inner.j2' %}", **{"a/inner.j2": inner})


def test_a_long_lived_process_sees_each_edit(tmp_path):
    path = tmp_path / "k.j2"
    for text in ["a", "b", "a"]:
        path.write_text(text)
        assert load_template("k.j2", {"k.j2": str(path)}).render(PARAMS, {}, "f") == text
