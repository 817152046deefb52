"""From points and a template to sources and a manifest."""

import pytest
from consumer import Starlark
from samples import ask, declare, library, points

FUSED = Starlark('product(dtype = ["fp16"], width = [64], fused = [False, True])')


@pytest.mark.parametrize("language", ["c++", "cuda"])
def test_each_point_is_compiled_once_and_runs(package, language):
    declare(package, language=language)
    assert package.build(":probe").kernels == [
        "k_bf16_width128",
        "k_bf16_width64",
        "k_fp16_width128",
        "k_fp16_width64",
    ]
    assert ask(package, "fp16 64", "bf16 128") == ["fp16 64", "bf16 128"]


def test_values_print_as_spellings_and_compare_as_themselves(package):
    template = """\
        {{ dtype }} {{ dtype | value }} {{ fused }} {{ width * 2 }} {{ width > 8 }}
        {%- if fused %} fused{% endif %}{% if dtype == "fp16" %} half{% endif %}"""
    spellings = {"dtype": {"fp16": "__half"}}
    declare(package, template=template, points=FUSED, spellings=spellings, signature=None)
    assert package.sources("k") == {
        "k_fp16_width64.cc": "__half fp16 false 128 true half",
        "k_fp16_fused_width64.cc": "__half fp16 true 128 true fused half",
    }


def test_a_false_boolean_adds_nothing_to_a_pattern(package):
    pattern = "hdim{width}_{dtype}{fused:_fused}_sm80"
    declare(package, points=FUSED, file_name=pattern, signature=None)
    assert set(package.sources("k")) == {"hdim64_fp16_sm80.cc", "hdim64_fp16_fused_sm80.cc"}


def test_the_manifest_lists_the_points(package):
    declare(package, language="cuda", archs=["80"], points=points(["fp16"], [64]))
    (point,) = package.manifest("k")
    assert f"{point.pop('symbol')}()" in package.sources("k")["k_fp16_width64.cu"]
    assert point == {
        "library": "k",
        "id": f"@consumer//{package.name}:k",
        "params": {"dtype": "fp16", "width": 64},
        "file": "k_fp16_width64.cu",
        "archs": ["sm_80", "compute_80"],
    }


@pytest.mark.parametrize("strategy", ["worker", "local"])
def test_awkward_values_arrive_intact(package, strategy):
    values = [
        'say "hi"',
        "it's",
        "a b",
        "map<int, T>",
        "$(x) $HOME `id`",
        "a\\b\nc",
        "é→",
        "",
        "@f",
    ]
    declare(package, template="{{ dtype }}", points=points(values, [1]), signature=None)
    flag = f"--strategy=KernelGenerate={strategy}"
    sources = package.sources("k", flag)
    assert sorted(sources.values()) == sorted(values)
    for point in package.manifest("k", flag):
        assert sources[point["file"]] == point["params"]["dtype"]


def test_awkward_values_are_dispatched(package):
    values = ['"q"', "a<b,c>", "$x", "é", "??/", "b\\"]
    template = 'const char* {{ symbol }}() { return R"x({{ dtype }})x"; }'
    declare(package, template=template, points=points(values, [1]))
    package.build(":probe")
    assert ask(package, *(f"{value} 1" for value in values)) == values


def test_a_template_saved_on_windows_gives_the_same_sources(package):
    text = "{% include 'part.j2' %}\n{% if width %}\nint x = {{ width }};\n{% endif %}\n"
    results = []
    for encode in [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]:
        package.write("k.j2", encode(text))
        package.write("part.j2", encode("// {{ dtype }}\n"))
        package.declare(library(signature=None, template_includes=["part.j2"]))
        results.append(package.sources("k"))
    assert results[0] == results[1]
    assert results[0]["k_fp16_width64.cc"] == "// fp16\n\n\nint x = 64;\n\n"


def test_a_library_without_a_signature_links_by_name(package):
    package.write("scale.h", "template <int Width> int scale();")
    package.write("main.cc", '#include "./scale.h"\nint main() { return scale<64>() - 128; }')
    package.write(
        "k.j2",
        """\
        template <int Width> int scale() { return 2 * Width; }
        template int scale<{{ width }}>();
        """,
    )
    package.declare(
        library(points=Starlark("product(width = [64, 128])"), signature=None),
        'cc_binary(name = "main", srcs = ["main.cc", "scale.h"], deps = [":k"])',
    )
    package.build(":main")
    assert package.execute("main") == []
