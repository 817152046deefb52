"""Which declared files a compile is said not to need."""

import pytest
from workbench import needing

FILES = ["data/table.bin", "macros.s", "options.txt", "read.h", "spare.h"]


def unused(bench, text, *arguments, rule="a.o: a.cc read.h"):
    """A script stands in for the compiler, which reads `text` in a header."""
    for name in [*FILES, "a.cc", "a.o"]:
        bench.write(name, "")
    bench.write("read.h", text)
    bench.write("rule", rule)
    command = ["sh", "-c", "cp rule a.d", *arguments]
    bench.wrap("a", *command, headers=FILES, depfile="a.d", names="untouched")
    return bench.read("a.unused").split()


@pytest.mark.parametrize(
    "text",
    [r'asm(".incbin \"data/table.bin\"");', '# embed "table.bin"', "#embed <data/table.bin>"],
)
def test_an_embedded_file_is_kept(bench, text):
    assert unused(bench, text) == ["macros.s", "options.txt", "spare.h"]


@pytest.mark.parametrize(
    "text",
    [
        r'asm(".incbin \"" NAME "\"");',
        r'asm(".incbin \"data/" NAME "\"");',
        'asm(".incbin " QUOTED);',
        'asm(R"(.INCBIN "data/table.bin")");',
        r'asm(".include \"macros.s\"");',
        "#embed NAME",
    ],
)
def test_nothing_is_pruned_if_an_embedded_name_is_not_plain(bench, text):
    assert unused(bench, text) == []


def test_similar_words_do_not_stop_the_pruning(bench):
    assert len(unused(bench, "set.includes(x); // We embed it.")) == 4


def test_a_file_on_the_command_line_is_kept(bench):
    arguments = ["--options-file=options.txt", '-DNAME="table.bin"']
    assert unused(bench, "", *arguments) == ["macros.s", "spare.h"]


@pytest.mark.parametrize("rule", ["", "a.o:", "a.o: read.h gone.h", "a.o: read.h\nread.h:", "\\"])
def test_nothing_is_pruned_after_a_rule_that_is_not_understood(bench, rule):
    assert unused(bench, "", rule=rule) == []


def test_odd_names(bench):
    names = ["with space.h", "hash#.h", "dollar$.h", "spare.h"]
    for index, name in enumerate(names):
        bench.write(name, f"int x{index};")
    bench.write("a.cc", "".join(f'#include "{name}"\n' for name in names[:3]))
    bench.compile("a")
    assert bench.read("a.unused") == "show.h\nspare.h\n"


@pytest.mark.parametrize("compiler", [needing("clang++")])
def test_a_header_of_the_device_pass_counts_as_read(bench, compiler):
    for name in ["device.h", "spare.h"]:
        bench.write(name, "")
    bench.write("a.cc", '#ifdef __CUDA_ARCH__\n#include "device.h"\n#endif\n')
    # The ptxas and fatbinary that clang would start are not needed for this.
    flags = ["-x", "cuda", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_80", "-fsyntax-only"]
    for option in ["-header-include-file", "a.log", "-sys-header-deps"]:
        flags += ["-Xclang", option]
    bench.compile("a", *flags, compiler=compiler, include_log="a.log", names="untouched")
    assert bench.read("a.unused") == "show.h\nspare.h\n"
