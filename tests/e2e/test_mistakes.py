"""Mistakes stop the build before any compile, and name the target, the culprit and the choices."""

import pytest
from consumer import LOADS, Starlark
from samples import TEMPLATE, declare, points

POINT = {"dtype": "fp16", "width": 64}

DECLARATIONS = {
    "empty point list": ({"points": []}, "points is empty; expected a list of at least one point"),
    "empty axis": ({"points": points(width=[])}, 'axis "width" is empty; expected at least one'),
    "axis that is no list": (
        {"points": Starlark('product(dtype = "fp16")')},
        'axis "dtype" is "fp16"; expected a list of values',
    ),
    "duplicate point": ({"points": [POINT, POINT]}, "duplicate point (dtype=fp16 width=64)"),
    "different axes": (
        {"points": [POINT, {"dtype": "bf16"}]},
        "the point (dtype=bf16) has the axes dtype, but the first point has dtype, width",
    ),
    "mixed types": ({"points": points(width=[64, "128"])}, 'axis "width" mixes 64 and "128"'),
    "unknown setting": (
        {"points": [POINT | {"_arch": ["80"]}]},
        'a point has the unknown setting "_arch"; the valid choices are: _archs, _copts,',
    ),
    "one file name": (
        {"file_name": "{dtype}"},
        "the points (dtype=fp16 width=64) and (dtype=fp16 width=128) have one file name, fp16.cc",
    ),
    "unknown axis in a file name": (
        {"file_name": "{type}"},
        'file_name cannot use the axis "type"; the valid choices are: dtype, width',
    ),
    "selected points": (
        {"points": Starlark('select({"//conditions:default": [{"n": 1}]})')},
        "points cannot be or hold a select(), because it decides which targets exist; declare the",
    ),
    "unknown attribute": ({"header": ["a.h"]}, 'unknown attribute "header"; the valid choices are'),
    "keyword as an axis": (
        {"points": [{"thread_local": 1}]},
        'axis "thread_local" cannot be a field of the key',
    ),
    "bad arch": (
        {"language": "cuda", "archs": ["sm_80"]},
        'unknown arch "sm_80"; the valid choices are: 30, 32',
    ),
    "bad language": ({"language": "c"}, 'unknown language "c"; the valid choices are: c++, cuda'),
    "bad memory": ({"memory_mb": "2G"}, 'memory_mb is "2G"; expected a positive integer'),
    "round-up of strings": (
        {"round_up": ["dtype"]},
        'round_up takes integer axes of the key, not "dtype"; the valid choices are: width',
    ),
    "unknown batch axis": (
        {"batch": ["size"]},
        'batch names the unknown axis "size"; the valid choices are: dtype, width',
    ),
    "one batch with two settings": (
        {"batch": ["width"], "points": [POINT, POINT | {"width": 8, "_copts": ["-DX"]}]},
        "the points (dtype=fp16 width=64) and (dtype=fp16 width=8) share a translation unit",
    ),
    "a batch that may fail": (
        {"batch": ["width"], "may_fail": True},
        "may_fail does not go with batch",
    ),
    "a key that reads two ways": (
        {"points": [{"m": 1, "k": 2}], "key": ["m", "k"]},
        "a Key could mean m, k, as the axes are written, or k, m",
    ),
    "too many points": ({"max_points": 3}, "4 points are more than the limit of 3"),
    "a billion points": (
        {"points": Starlark("product(a = range(1000), b = range(1000), c = range(1000))")},
        "1000000000 points are more than the limit of 10000; pass a larger max_points",
    ),
}

# `product` is evaluated before the macro that would know the target. Bazel gives its line.
FROM_PRODUCT = {"empty axis", "axis that is no list", "a billion points"}


@pytest.mark.parametrize("case", DECLARATIONS)
def test_declaration(package, case):
    attributes, message = DECLARATIONS[case]
    declare(package, **attributes)
    messages = package.error(":k")
    assert f"{'product' if case in FROM_PRODUCT else '//.:k'}: {message}" in messages
    assert f'{package.name}/BUILD.bazel", line {len(LOADS.splitlines()) + 1}' in messages


TEMPLATES = {
    "unknown variable": (
        "\n{{ symbol }} {{ widht }}",
        "k.j2:2: unknown variable 'widht'; the valid choices are: dtype, width, symbol",
    ),
    "unknown variable that one point reaches": (
        "const char* {{ symbol }}() { return 0; }\n{% if width == 128 %}\n{{ oops }}{% endif %}",
        "k.j2:3: unknown variable 'oops'",
    ),
    "syntax error": ("\n\n{% if %}", "k.j2:3: Expected an expression"),
    "undeclared include": (
        "{% include 'part.j2' %}",
        "k.j2:1: the template 'part.j2' is not in template_includes",
    ),
    "no symbol": ("int x;", "k.j2 must define the function {{ symbol }}, of type const char*()"),
    "UTF-16": ("int x;".encode("utf-16"), "k.j2 is not UTF-8 text"),
}


@pytest.mark.parametrize("case", TEMPLATES)
def test_template(package, case):
    template, message = TEMPLATES[case]
    package.write("part.j2", "")
    declare(package, template=template)
    assert f"//.:k: {package.name}/{message}" in package.error(":k", "--keep_going")


def test_a_function_of_another_type_does_not_compile(package):
    declare(package, template="long {{ symbol }}() { return 0; }")
    messages = package.build(":k", succeeds=False).messages
    assert "long int()" in messages.replace("int ()", "int()").replace("(*)", "")
    assert "const char*()" in messages.replace("* ()", "*()").replace("(*)", "")


def test_a_cpp_mistake_is_shown_with_the_templates_line(package):
    template = (
        "{#\n\n#}{% for i in range(3) %}\nint x{{ i }};\n{% endfor %}\n" + TEMPLATE + "oops;\n"
    )
    declare(package, template=template)
    assert f"{package.name}/k.j2:7" in package.build(":k", succeeds=False).messages
