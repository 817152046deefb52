import pytest

from kernelgen.generate.kernel_template import KernelTemplate

OTHERS = {
    "part": "{# one #}\np\n",
    "macros": "\n{% macro m() -%}\nm\nn\n{%- endmacro %}",
    "base": "top\n{% block b %}base\n{% endblock %}end",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("{# a\nb\nc #}\n{% for i in [1, 2] %}x\n{% endfor %}y", "@k:3 x@k:4 x@k:4 y@k:5"),
        ("a\n\n{%- if n -%}\n\n\n{{ '\\n' }}b\nc{% endif %}", "a@k:1 b@k:6 c@k:7"),
        ("\n{{ text }}\nz", "@k:1 u@k:2 v@k:2 z@k:3"),
        ("a\r\nb\fc\r\nd", "a@k:1 b\fc@k:2 d@k:3"),
        ("a\n{% include 'part' %}b", "a@k:1 @part:1 p@part:2 b@k:2"),
        ("{% from 'macros' import m %}  {{ m() }}\nb", "m@macros:3 n@macros:4 b@k:2"),
        ("{% from 'macros' import m %}\n{{ m() | upper }}", "@k:1 M@k:2 N@k:2"),
        ("{% macro w() %}{{ caller() }}{% endmacro %}{% call w() -%}\na{% endcall %}", "a@k:2"),
        ("{% set s %}a\nb{% endset %}\n{{ s }}{{ s | length }}", "@k:2 a@k:1 b3@k:2"),
        ("\n{% filter upper %}a\nb{% endfilter %}\nc", "@k:1 A@k:2 B@k:2 c@k:4"),
        ("a\n{% autoescape true %}<\n>{% endautoescape %}", "a@k:1 <@k:2 >@k:2"),
        ("{% raw -%}\n{{\n}}{% endraw %}", "{{@k:2 }}@k:3"),
        ("{% extends 'base' %}\n{% block b %}k\n{% endblock %}", "top@base:1 k@k:2 end@base:3"),
    ],
)
def test_each_line_has_its_origin(text, expected):
    template = KernelTemplate("k", {"k": text} | OTHERS)
    point = ({"n": 1, "text": "u\nv"}, {}, "f")
    lines = template.render_lines(*point)
    assert "".join(line.text for line in lines) == template.render(*point)
    assert " ".join(f"{x.text.strip()}@{x.template}:{x.number}" for x in lines) == expected
