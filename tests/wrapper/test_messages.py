"""What a compiler's error says about the template."""

import pytest
from workbench import COMPILERS

MISTAKE = """\
{# A remark
   of three
   lines. #}
#define TILE {{ n }}
{% for i in range(4) %}
static int {{ symbol }}_value{{ i }};
{% endfor %}
static int {{ symbol }}_mistake = {{ "unknown" if n == 32 else 0 }};
void {{ symbol }}() {}
"""


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("values", [[32], [16, 32]], ids=["alone", "in a batch"])
def test_an_error_has_the_line_of_the_template(bench, compiler, values):
    bench.generate("k", MISTAKE, values)
    lines = bench.compile("k", compiler=compiler, succeeds=False).splitlines()
    assert next(line for line in lines if "error" in line).endswith(" [from pkg/k.j2:8]")


def test_the_lines_are_found_through_a_link_and_may_be_absent(bench):
    bench.write("real/k.cc", "")
    (bench.folder / "k.cc").symlink_to("real/k.cc")
    message = 'k.cc(2): error: as nvcc has it\nk.cc(3): error\nk.cc(0)\nother.cc(2)\n"k.cc"\n'

    def shown():
        return bench.wrap("k", "sh", "-c", f"printf '{message}'; false", succeeds=False)

    assert shown().startswith(message)
    bench.write("real/k.cc.lines", "k.j2:4\nk.j2:9\n")
    assert shown().startswith(message.replace("has it", "has it [from k.j2:9]"))


def test_an_edited_remark_changes_no_input_of_the_compile(bench):
    inputs = []
    for template in [MISTAKE, MISTAKE.replace("of three", "of\nfour")]:
        bench.generate("k", template, [16, 32])
        inputs.append([bench.read(name) for name in ["k.cc", "k.cc.lines"]])
    assert [before == after for before, after in zip(*inputs, strict=True)] == [True, False]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_function_of_another_type_shows_both(bench, compiler):
    bench.generate("k", "long {{ symbol }}(float) { return 0; }", [16], signature="long(char)")
    messages = bench.compile("k", "-fpermissive", compiler=compiler, succeeds=False)
    assert "does not have the library's signature" in messages
    types = messages.replace("long int", "long").replace(" (", "(")
    assert "long(float)" in types
    assert "long(char)" in types


@pytest.mark.parametrize("compiler", COMPILERS)
def test_overloads_templates_and_noexcept_fit_a_signature(bench, compiler):
    template = """\
    #include "show.h"
    void f1(int) {}
    void f1() { SHOW(n, 1); }
    template <class... T> void f2(T...) { SHOW(n, 2); }
    void f3() noexcept { SHOW(n, 3); }
    """
    for n in [1, 2, 3]:
        bench.generate(f"k{n}", template, [n], function="f{{ n }}")
        assert bench.compile(f"k{n}", "-Wall", "-Wextra", compiler=compiler) == ""
    bench.build_main([1, 2, 3])
    assert bench.values_of("main.o", "k1.o", "k2.o", "k3.o") == {"n": [1, 2, 3]}
