"""The user's own Python in place of a template."""

from consumer import call
from samples import PROBE, ask, binary, library, points

LOAD = 'load("@rules_kernelgen//rules:defs.bzl", "kernel_generator")'

SCRIPT = """\
from pathlib import Path

import words
from emitters import function

calls = []

def generate(point):
    calls.append(point)
    print("emitting", point["dtype"])
    rows, columns = point["tile"]
    ending = Path(__file__).with_name("ending.txt").read_text()
    text = f"{words.OF[point['dtype']]} {rows * columns} {len(calls)}{ending}"
    return function(point["symbol"], text)

if __name__ == "__main__":
    raise SystemExit("this is for the command line")
"""


def declare(package, script=SCRIPT):
    package.write("emit.py", script)
    package.write("probe.cc", PROBE)
    package.declare(
        call("py_library", name="emitters", srcs=["lib/emitters.py"], imports=["lib"]),
        call(
            "kernel_generator",
            name="emit",
            src="emit.py",
            srcs=["words.py"],
            deps=[":emitters"],
            data=["ending.txt"],
        ),
        library(
            template=None,
            generator=":emit",
            points=[
                {"dtype": dtype, "width": width, "tile": (2, width)}
                for dtype in ["fp16", "bf16"]
                for width in [1, 2]
            ],
            key=["dtype", "width"],
            batch=["width", "tile"],
        ),
        binary(),
        loads=LOAD,
    )


def test_it_runs_again_for_any_edit_and_compiles_only_what_changed(package):
    emitter = (
        "def function(name, text):\n    return f'const char* {name}() {{ return \"{text}\"; }}'"
    )
    package.write("lib/emitters.py", emitter)
    package.write("words.py", "OF = {'fp16': 'half', 'bf16': 'brain'}")
    package.write("ending.txt", ".")
    declare(package)
    assert "emitting fp16" in package.build(":probe").messages
    assert ask(package, "fp16 1", "fp16 2", "bf16 2") == ["half 2 1.", "half 4 1.", "brain 4 1."]

    package.write("words.py", "OF = {'fp16': 'half', 'bf16': 'BRAIN'}")
    assert package.build(":probe").kernels == ["k_bf16"]
    package.write("lib/emitters.py", emitter + "  # A remark.")
    assert package.build(":probe").kernels == []
    package.write("ending.txt", "!")
    package.build(":probe")
    assert ask(package, "bf16 1") == ["BRAIN 2 1!"]

    package.write("secret.txt", "")
    hidden = SCRIPT.replace('.with_name("ending.txt")', '.resolve().with_name("secret.txt")')
    declare(package, hidden)
    assert "secret.txt, which the build does not know of" in package.error(":k.srcs")


def test_a_library_has_a_template_or_a_generator(package):
    for attributes, message in [
        ({"template": None}, "it has neither a template nor a generator"),
        ({"generator": ":emit"}, "it has both a template and a generator"),
        ({"template": None, "generator": "emit.py"}, 'kernel_generator(name = "emit", src = '),
    ]:
        package.declare(library(points=points(), **attributes))
        assert message in package.error(":k")
