"""The wrapper's reader of objects, on input that no compiler should write."""

import random
import struct
import subprocess

from workbench import WRAPPER

SOURCE = """\
inline int first() { static int calls; return ++calls; }
inline const char* text = "text";
int get() { return first() + *text; }
"""

RELOCATIONS = 4  # The type of such a section.


def test_relocations_for_a_section_that_does_not_exist(bench):
    bench.write("a.cc", SOURCE)
    bench.run("g++", "-std=c++17", "-c", "a.cc")
    code = bytearray((bench.folder / "a.o").read_bytes())
    (table,) = struct.unpack_from("<Q", code, 40)
    header = next(at for at in range(table, len(code), 64) if code[at + 4] == RELOCATIONS)
    struct.pack_into("<I", code, header + 44, 1 << 20)
    (bench.folder / "a.o").write_bytes(code)
    assert bench.wrap("a", "true", succeeds=False) == (
        "error: a: the compiler wrote a damaged object\n"
    )


def test_a_damaged_object_is_an_error_and_never_a_crash(bench):
    bench.write("a.cc", SOURCE)
    bench.run("g++", "-std=c++17", "-c", "a.cc")
    whole = (bench.folder / "a.o").read_bytes()
    options = {"description": "a", "source": "a.cc", "object": "a.o", "bundle": "/dev/null"}
    options |= {"cost": "cost", "ptxas_log": "hide", "names": "keep", "assembler": "g++"}
    options["state"] = "first=private,text=private"
    command = [WRAPPER, *(word for pair in options.items() for word in (f"--{pair[0]}", pair[1]))]
    chance = random.Random(0)
    outcomes = set()
    for _ in range(150):
        code = bytearray(whole)
        for _ in range(4):
            code[chance.randrange(6, len(code))] = chance.choice([0, 1, 255])
        (bench.folder / "a.o").write_bytes(code)
        result = subprocess.run([*command, "--", "true"], cwd=bench.folder, capture_output=True)
        outcomes.add((result.returncode, result.stderr))
    assert {code for code, _ in outcomes} == {0, 1}
    assert (1, b"error: a: the compiler wrote a damaged object\n") in outcomes
