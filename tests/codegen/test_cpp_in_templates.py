import pytest

from kernelgen.generate.braces import ESCAPE
from kernelgen.generate.kernel_template import KernelTemplate
from kernelgen.model import UserError

PARAMS = {"dtype": "fp16", "fused": True, "m": 8, "n": 16}


def render(text, **axes):
    return KernelTemplate("k.j2", {"k.j2": text}).render(PARAMS | axes, {"dtype": "__half"}, "f")


@pytest.mark.parametrize(
    "text",
    [
        'asm("mma {%0, %1}, {%2};")',
        'asm("mov.b64 {%%r1, %%r2}, {%r3, %r4}, {%[name]};")',
        'asm("vaddps %1, %2, %0%{%%k1%}%{z%} %{%k2%} %{%3%}")',
        'printf("{%d} {%-5s} {%+d} {%in}");',
        '#define REGS(i) "{%" #i "}"',
        "int a[2][2] = { {1, 2}, {3, 4}};",
        "#define NAME(x) { #x}",
    ],
)
def test_cpp_that_passes_through(text):
    assert render(text + "\n{% if n %}{{ n }}{% endif %}") == text + "\n16"


@pytest.mark.parametrize(
    "text",
    [
        "std::vector<int> v{{3, 4}};",
        "std::vector<int> v{{ 3,\n 4 }};",
        "Arguments a{{1.f, 0.f}, c};",
        *(f"T v{{{{{inner}}}}};" for inner in ["", "1", "-1", "+1", "1.f", "1.5", "0x10", "true"]),
        *(f"T v{{{{{inner}}}}};" for inner in ['"a"', "'a'", '"%d"', "2 * 3", " 2 * 3 ", "{}"]),
        *(f"T v{{{{{inner}}}}};" for inner in ["m, n", "n,", "x", "f(x)", "self", "none"]),
        "std::array<int, 1> a = {{ 1 }};",
        "#define ZERO {{0}}",
        "int a[2][2]{{{1,2},{3,4}}};",
        "T v{{ {{ n }}, 2}};",
        "T v{{{ n }}};",
        "{% for i in [1] %}{% endfor %}T v{{i}};",
        'asm("{{%0, %1}}");',
        "#define NAME(x) {#x}",
        "#define NAME(x) {#x}\nint lost;\n{# A remark. #}",
        "#define PAIR(x) {# x, x}\nint lost;  // #}",
        'puts("{#"); puts("#}");',
        "{%endfi%}",
    ],
)
def test_cpp_that_is_refused_shows_its_line_and_the_escape(text):
    with pytest.raises(UserError, match=r"^k\.j2:3: ") as error:
        render("{# a\nb #}\n" + text)
    assert ESCAPE in str(error.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('v{{ "{{" }}3, 4{{ "}}" }}; v{{"{{"}}3}};', "v{{3, 4}}; v{{3}};"),
        ("{{ '{%0' }} {{ '{#' }}x} {{'%'}}{{'\\n'}}", "{%0 {#x} %\n"),
        ("{% raw %}v{{3, 4}}; {#x} {%0}{% endraw %}", "v{{3, 4}}; {#x} {%0}"),
        ("{%if n%}a{%else%}b{%endif%}{%-raw-%} {{1}} {%-endraw%}", "a{{1}}"),
        ("{%{{ n }}, %{{n+1}}}", "{%16, %17}"),
        ("v{ {{ m }}, {{n}} }", "v{ 8, 16 }"),
        ("int x = {{ 4 * 1024 }}; Tile<{{ 1 }}, {{2*4}}>", "int x = 4096; Tile<1, 8>"),
        ("a{#remark#}{#if (x) { y; }\n#}{# } #}{# a {# b #}\n{#}#}", "a\n"),
        ("#define A 1 {# why #}", "#define A 1 "),
        ("shape{{ (m, n) }} x{{ [n] }}", "shape(8, 16) x[16]"),
        ("/* Of\n{{ ['a'] }} */", "/* Of\n['a'] */"),
        ("// {{ ['a'] }} {{ none }}", "// ['a'] None"),
        ("{{ ['a'] | replace('[', '{') | replace(']', '}') }}", "{'a'}"),
        ("{{ n / 2 }}f {{ n // 2 }} {{ n % 5 }} {{ 'a' if not n }}", "8.0f 8 1 "),
        ("{% autoescape true %}<{{ '<' ~ n }}{{ n > 1 }}{% endautoescape %}", "<&lt;16true"),
    ],
)
def test_jinja_that_looks_like_cpp(text, expected):
    assert render(text) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('[fused, not fused] | join(",")', "true,false"),
        ('[{"a": true}, {"a": dtype}] | join(d=",", attribute="a")', "true,__half"),
        ('"<" ~ (n > 1) ~ false ~ dtype', "<truefalse__half"),
        ("(not fused) | string", "false"),
        ('[fused, n < 1] | map("string") | join', "truefalse"),
        ('"%s %d %s" | format(n > 1, n > 1, dtype)', "true 1 __half"),
        ('"%s" % true ~ "%s%d" % (false, false) ~ "%(a)s" % {"a": true}', "truefalse0true"),
        ('"{} {a} {}".format(n > 1, dtype, a=false)', "true false __half"),
        ('"x" | replace("x", n > 1)', "true"),
        ("(n > 1) | upper ~ fused | upper ~ dtype | upper", "TRUETRUEFP16"),
        ("[fused, n, dtype] | tojson", '[true, 16, "fp16"]'),
    ],
)
def test_values_keep_their_cpp_spelling(expression, expected):
    assert render(f"{{{{ {expression} }}}}") == expected


@pytest.mark.parametrize(
    "expression",
    [
        *["{}.get(1)", "[dtype]", "[true]", "(n,)", "{'a': 1}", "range(2)", "[1] | map('abs')"],
        *["dtype.upper", "macro", "'a' ~ none", "[none] | join", "'%s' % none", "macro | lower"],
    ],
)
def test_a_value_with_only_a_python_spelling_is_refused(expression):
    with pytest.raises(UserError, match=r"k\.j2:2: .* has no spelling in C\+\+"):
        render(f"{{% macro macro() %}}{{% endmacro %}}\n{{{{ {expression} }}}}")


@pytest.mark.parametrize("name", ["namespace", "range", "dict", "lipsum", "cycler", "joiner"])
def test_the_names_of_functions_are_ordinary_variables(name):
    for text in [f"{{{{ {name} }}}}", f"{{% if {name} %}}{{% endif %}}"]:
        with pytest.raises(UserError, match=f"k.j2:1: unknown variable '{name}'"):
            render(text)
    assert render(f"{{{{ {name} | default('d') }}}}") == "d"
    assert render(f"{{{{ {name} }}}}{{{{ range(2) | join }}}}", **{name: "a"}) == "a01"


@pytest.mark.parametrize(
    "text",
    [
        "{% set s = namespace(a='01') %}{{ s.a }}",
        "{% set upto = range %}{{ upto(2) | join }}",
        "{{ dict.fromkeys([0, 1, 0]) | join }}",
        "{% macro range(x) %}0{{ x }}{% endmacro %}{{ range(1) }}",
    ],
)
def test_functions_can_be_called(text):
    assert render(text) == "01"
