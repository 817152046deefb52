"""Which declared files go into a unit's bundle."""

import os
from pathlib import Path

import pytest
from workbench import needing

from kernelgen.toolchain.bundle import bundle_lines
from kernelgen.toolchain.scan import Scanner

FILES = ["data/table.bin", "macros.s", "options.txt", "read.h", "spare.h"]


@pytest.fixture(autouse=True)
def inside(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    for name in FILES:
        bench.write(name, f"// {name}\n")
    bench.write("a.cc", '#include "read.h"\n')


def scan(*arguments, declared=FILES, search=(), scanner=None, compiler="g++", lists=()):
    """Returns the values of each kind of line in the bundle. A `scanner` is a persistent worker."""
    Path("declared").write_text("\n".join(declared))
    options = [{"folder": each, "optional": True, "words": ["-I", each]} for each in search]
    words = [word for option in options for word in option["words"]]
    request = {
        "argv": [compiler, *arguments, *words, "-M", "-MF", "%{scratch}/rule", "a.cc"],
        "env": {"PATH": os.environ["PATH"]},
        "headers": "declared",
        "lists": ["%{scratch}/rule", *lists],
        "search": options,
        "source": "a.cc",
        "unused": "unused",
    }
    digests = {path: repr(Path(path).read_bytes()) for path in ["a.cc", *declared]}
    found = {"folder": [], "option": [], "path": [], "content": []}
    for kind, value, _ in bundle_lines(
        (scanner or Scanner()).scan(request, (scanner and digests) or {})
    ):
        found[kind].append(value)
    assert sorted(found["path"] + Path("unused").read_text().splitlines()) == sorted(declared)
    return found


def test_only_what_the_conditions_let_through_is_read(bench):
    bench.write("read.h", '#if MORE\n#define NAME "spare.h"\n#include NAME\n#endif\n')
    assert scan()["path"] == ["read.h"]
    assert scan("-DMORE")["path"] == ["read.h", "spare.h"]


@pytest.mark.parametrize(
    "text",
    [
        r'asm(".incbin \"data/table.bin\"");',
        '# embed "table.bin"',
        "#embed <data/table.bin>",
        '#if __has_include("data/table.bin")\n#endif',
        "#if __has_\\\ninclude /* Why. */ (\\\n<data/table.bin>)\n#endif",
        '#define HAVE(x) __has_include(x)\n#if HAVE("data/table.bin")\n#endif',
        "#define A __has_include\n#define B(x) (A(x))\n#if B(<data/table.bin>)\n#endif",
        '#define FOUND __has_include("data/table.bin")',
    ],
)
@pytest.mark.parametrize("file", ["a.cc", "read.h"])
def test_a_file_that_is_embedded_or_tested_for_is_kept(bench, file, text):
    bench.write(file, f"{bench.read(file)}#if 0\n{text}\n#endif\n")
    assert scan()["path"] == ["data/table.bin", "read.h"]


@pytest.mark.parametrize(
    "text",
    [
        r'asm(".incbin \"" NAME "\"");',
        r'asm(".incbin \"data/" NAME "\"");',
        'asm(".incbin " QUOTED);',
        'asm(R"(.INCBIN "data/table.bin")");',
        r'asm(".include \"macros.s\"");',
        "#embed NAME",
        "#if __has_include(NAME)\n#endif",
        "#if 1 && \\\n __has_include(NAME)\n#endif",
        "#if /*\n*/ __has_include(NAME)\n#endif",
        "#define FOUND __has_include(NAME)",
        "#define HAVE(x) __has_include(#x)",
        "#define HAVE(x) __has_include(<x.h>)",
        "#define HAVE(x) __has_include(x)\n#if HAVE(NAME)\n#endif",
        "#if APPLY(__has_include, NAME)\n#endif",
    ],
)
def test_all_is_kept_if_such_a_name_is_not_plain(bench, text):
    bench.write("read.h", f"#if 0\n{text}\n#endif\n")
    assert scan()["path"] == FILES


def test_similar_words_and_system_headers_keep_nothing(bench):
    bench.write("read.h", "#include <vector>\nset.includes(x); // We embed it.")
    bench.write("a.cc", '#if defined(__has_include) // __has_include\n#include "read.h"\n#endif')
    assert scan()["path"] == ["read.h"]


def test_a_macro_that_tests_for_files_may_come_from_anywhere(bench):
    bench.write("system/have.h", "#define HAVE(x) __has_include(x)\n")
    bench.write("a.cc", '#include <have.h>\n#if HAVE("spare.h")\n#endif\n')
    assert scan("-isystem", os.path.abspath("system"))["path"] == ["spare.h"]
    bench.write("a.cc", '#if HAVE("spare.h")\n#endif\n')
    assert scan("-DHAVE(x)=__has_include(x)")["path"] == FILES


def test_a_file_on_the_command_line_is_kept():
    paths = scan("-Wa,@options.txt", '-DNAME="table.bin"')["path"]
    assert paths == ["data/table.bin", "options.txt", "read.h"]


@pytest.mark.parametrize("rule", ["", "a.o:", "a.o: read.h gone.h", "a.o: read.h\nread.h:", "\\"])
def test_all_is_kept_after_a_rule_that_is_not_understood(bench, rule):
    bench.write("rule", rule)
    assert scan("-c", 'cp rule "$2"', compiler="sh")["path"] == FILES


def test_all_is_kept_if_the_compiler_fails(bench):
    bench.write("read.h", "#error\n")
    assert scan()["path"] == FILES


def test_odd_names(bench):
    names = ["dollar$.h", "hash#.h", "with space.h", "spare.h"]
    for index, name in enumerate(names):
        bench.write(name, f"int x{index};")
    bench.write("a.cc", "".join(f'#include "{name}"\n' for name in names[:3]))
    assert scan(declared=names)["path"] == names[:3]


def test_only_the_folders_in_use_are_searched(bench):
    for name in ["first/a.h", "second/b.h", "third/c.h", "up/d.h", "up/empty/spare.h"]:
        bench.write(name, "")
    bench.write("a.cc", "#include <c.h>\n#include <a.h>\n#include <../d.h>\n")
    declared = ["first/a.h", "second/b.h", "third/c.h", "up/d.h", "up/empty/spare.h"]
    found = scan(declared=declared, search=["first", "second", "third", "up/empty"])
    assert found["option"] == ["-I", "first", "-I", "third", "-I", "up/empty"]
    assert found["folder"] == ["up/empty/.."]


def test_every_name_and_copy_of_a_header_is_kept(bench):
    for name in ["read.h", "copy/read.h"]:
        bench.write(name, "#pragma once\n")
    Path("link.h").symlink_to("read.h")
    found = scan(declared=[*FILES, "copy/read.h", "link.h"])
    assert found["path"] == ["copy/read.h", "link.h", "read.h"]
    assert len(found["content"]) == 2


def test_a_worker_is_not_misled_by_an_undeclared_file(bench):
    bench.write("own/read.h", '#include "spare.h"\n')
    declared = ["own/read.h", "spare.h"]
    assert scan(declared=declared, search=["own", "."], scanner=Scanner())["path"] == declared


def test_a_worker_asks_again_only_when_the_answer_may_differ(bench):
    bench.write("counting", '#!/bin/sh\necho >> runs\nexec g++ "$@"\n')
    Path("counting").chmod(0o755)
    scanner = Scanner()

    def paths(text):
        bench.write("a.cc", text)
        return scan(compiler="./counting", scanner=scanner)["path"], len(bench.read("runs"))

    assert paths('#include "read.h"\nint a;') == (["read.h"], 1)
    assert paths('#include "read.h"\nint b;') == (["read.h"], 1)
    assert paths('/*\n#include "read.h"\n*/') == ([], 2)
    bench.write("read.h", '#include "spare.h"')
    assert paths('#include "read.h"\nint a;') == (["read.h", "spare.h"], 3)


@pytest.mark.parametrize("compiler", [needing("clang++")])
def test_a_header_of_the_device_pass_counts_as_read(bench, compiler):
    bench.write("a.cc", '#ifdef __CUDA_ARCH__\n#include "read.h"\n#endif\n')
    flags = ["-x", "cuda", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_80"]
    for option in ["-header-include-file", "%{scratch}/log", "-sys-header-deps"]:
        flags += ["-Xclang", option]
    assert scan(*flags, compiler=compiler, lists=["%{scratch}/log"])["path"] == ["read.h"]
