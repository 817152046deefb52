"""Random edits, one after another, give the bytes that a clean build of their result gives."""

import random
import shutil

from samples import ask, declare, objects, points

HEADERS = ["a.h", "b.h", "c.h"]

TEMPLATE = """\
{# REMARK #}
#include "./{{ "abc"[(width + SHIFT) % 3] }}.h"
{% if width == 1 %}asm("EMBEDDED");{% endif %}
const char* {{ symbol }}() { return &"0123456789"[(H + OPTION) % 10]; }
"""


def write(package, state):
    for index, name in enumerate(HEADERS):
        later = HEADERS[index + 1 :][: state[name] % 2]
        includes = "".join(f'#include "./{each}"\n' for each in later)
        package.write(name, f"#undef H\n#define H {state[name]}\n{includes}")
    package.write("data.bin", bytes([48 + state["data"]]))
    embedded = f'.pushsection .rodata; .incbin \\"{package.name}/data.bin\\"; .popsection'
    template = TEMPLATE.replace("REMARK", "\n" * state["remark"]).replace("EMBEDDED", embedded)
    template = template.replace("SHIFT", str(state["template"]))
    declare(
        package,
        f'cc_library(name = "headers", hdrs = {[*HEADERS, "data.bin"]})',
        template=template,
        points=points(["fp16"], range(2 + state["points"] % 3)),
        copts=[f"-DOPTION={state['option'] // 5}"],
        deps=[":headers"],
    )


def test_random_edits_match_clean_builds(package):
    chance = random.Random(0)
    state = dict.fromkeys([*HEADERS, "data", "option", "points", "remark", "template"], 0)
    write(package, state)
    package.build(":probe")
    for _ in range(3):
        for part in chance.sample(sorted(state), 5):
            state[part] = chance.randrange(10)
            write(package, state)
            package.build(":probe")
        built = objects(package), (package.bin / "probe").read_bytes(), ask(package, "fp16 1")

        # Bazel runs every action again whose output is gone.
        shutil.rmtree(package.bin)
        assert len(package.build(":probe").kernels) == 2 + state["points"] % 3
        clean = objects(package)
        assert {name: built[0][name] for name in clean} == clean
        assert built[1:] == ((package.bin / "probe").read_bytes(), ask(package, "fp16 1"))
