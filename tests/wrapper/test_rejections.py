"""Which failures of a compiler leave a point out, with `may_fail`, and which stop the build."""

import pytest
from workbench import COMPILERS

TEMPLATE = """\
static_assert({{ n }} < 32, "too wide");
static_assert({{ n }} < 24, "a second error");
void {{ symbol }}() {}
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_rejected_point_is_an_empty_object_and_its_first_error(bench, compiler):
    for n in [16, 32]:
        bench.generate(f"k{n}", TEMPLATE, [n])
        assert bench.compile(f"k{n}", compiler=compiler, rejection=f"k{n}.rejection") == ""
    assert bench.read("k16.rejection") == ""
    first, *messages = bench.read("k32.rejection").splitlines()
    assert "too wide" in first and first.endswith("[from pkg/k.j2:1]")
    assert "a second error" in "".join(messages)
    bench.build_main([16])
    assert bench.output_of("main.o", "k16.o", "k32.o") == ""


def test_options_that_no_source_survives_and_missing_headers_still_fail(bench):
    bench.generate("k", TEMPLATE, [16])
    assert "may_fail does not" in bench.compile("k", "-std=none", rejection="r", succeeds=False)
    bench.generate("k", '#include "absent.h"\n' + TEMPLATE, [16])
    assert "absent.h" in bench.compile("k", rejection="r", succeeds=False)


# What a compiler does with the point. It takes the empty file.
FAILURES = {
    "echo 'ptxas error   : Entry function uses too much shared data'; exit 255": True,
    "echo 'k.cu(3): error #20: identifier is undefined'; exit 2": True,
    "echo 'k.cc:1: error: x'; kill -KILL $$": False,
    "echo 'k.cc:1: error: x'; kill -SEGV $$": False,
    "echo 'k.cc:1: error: x'; exit 143": False,
    "echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1": False,
    "echo 'nvcc error   : cicc died due to signal 11'; exit 11": False,
    "echo 'cc1plus: error: virtual memory exhausted'; exit 1": False,
    "echo 'fatal error: k.s: No space left on device'; exit 1": False,
    "echo 'In file included from error.h:3:'; exit 1": False,
    "exit 1": False,
}


@pytest.mark.parametrize(("script", "is_rejection"), FAILURES.items())
def test_only_an_error_in_the_source_is_a_rejection(bench, script, is_rejection):
    bench.write("k.cc", "text")
    command = ["sh", "-c", f'if test -s "$0"; then {script}; fi; touch k.o', "k.cc"]
    bench.wrap("k", *command, rejection="k.rejection", succeeds=is_rejection)
    assert (bench.folder / "k.rejection").exists() == is_rejection
