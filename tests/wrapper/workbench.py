"""Runs the compiler's wrapper as the rules do, but without Bazel.

Outside Bazel, set KERNELGEN_TEST_WRAPPER to the wrapper's path. KERNELGEN_TEST_LLVM may name a
folder with LLVM's programs, which then edit the objects in place of GNU's.
"""

import os
import re
import shutil
import subprocess
import textwrap

import pytest

from kernelgen.generate.source import source
from kernelgen.model import Target
from kernelgen.toolchain.bundle import pack_bundle

WRAPPER = os.path.abspath(os.environ["KERNELGEN_TEST_WRAPPER"])
TOOLS = {"assembler": "g++"}
if _llvm := os.environ.get("KERNELGEN_TEST_LLVM"):
    TOOLS = {"assembler": "clang", "ld": f"{_llvm}/ld.lld", "objcopy": f"{_llvm}/llvm-objcopy"}
LIBRARY = {"id": "//pkg:k", "label": "//pkg:k", "name": "k"}

SHOW = """\
#pragma once
extern "C" int printf(const char*, ...);
#define SHOW(name, ...) printf(#name " %d\\n", static_cast<int>(__VA_ARGS__))
"""


def needing(program, *values):
    """A parameter of a test, which is skipped without the program."""
    skip = pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")
    return pytest.param(*values or [program], marks=skip)


COMPILERS = ["g++", needing("clang++")]
LINKERS = ["bfd", needing("ld.gold", "gold"), needing("ld.lld", "lld"), needing("mold")]


def advised_state(messages):
    """The `state` that a refusal asks for, as the wrapper takes it."""
    names = sorted(set(re.findall(r"([\w:]+)['\"]: .private", messages)))
    assert names, messages
    return ",".join(f"{name}=private" for name in names)


class Workbench:
    """A folder in which to compile, link and run."""

    def __init__(self, folder):
        self.folder = folder
        self.write("show.h", SHOW)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def read(self, name):
        return (self.folder / name).read_text()

    def run(self, *command, succeeds=True):
        """Returns all that the command prints. If `succeeds` is None, it may fail or not."""
        result = subprocess.run(
            command,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        assert result.returncode in {True: [0], False: [1], None: [0, 1]}[succeeds], result.stdout
        return result.stdout

    def wrap(self, stem, *command, headers=(), succeeds=True, **options):
        """Runs a command that writes `<stem>.o` through the wrapper."""
        bundle = pack_bundle([], [], [str(self.folder / header) for header in headers])
        (self.folder / f"{stem}.bundle").write_bytes(bundle)
        options = {
            "description": stem,
            "source": f"{stem}.cc",
            "object": f"{stem}.o",
            "bundle": f"{stem}.bundle",
            "cost": f"{stem}.cost",
            "ptxas_log": "hide",
            "names": "hide",
            **TOOLS,
        } | options
        words = [word for name, value in options.items() if value for word in (f"--{name}", value)]
        return self.run(WRAPPER, *words, "--", *command, succeeds=succeeds)

    def generate(self, stem, template, values, signature="void()", function=None):
        """Writes `<stem>.cc` and its lines' origins, for the points with these values of `n`."""
        self.write("k.j2", template)
        text = source(
            {
                "library": LIBRARY,
                "template": "pkg/k.j2",
                "template_paths": {"pkg/k.j2": str(self.folder / "k.j2")},
                "signature": signature and {"type": signature, "includes": []},
                "function": function,
                "points": [{"params": {"n": n}, "spellings": {}} for n in values],
                "lines": str(self.folder / f"{stem}.cc.lines"),
            }
        )
        (self.folder / f"{stem}.cc").write_text(text)

    def compile(self, stem, *flags, compiler="g++", **options):
        """Compiles `<stem>.cc`. Every header in the folder is declared."""
        command = [compiler, "-std=c++17", "-I.", *flags, "-c", f"{stem}.cc", "-o", f"{stem}.o"]
        defaults = {"headers": sorted(path.name for path in self.folder.glob("*.h"))}
        if compiler == "nvcc":
            defaults["host_pass"] = "-U__CUDA_ARCH__"
        return self.wrap(stem, *command, **defaults | options)

    def build_points(self, template, *flags, values=(16, 32), **options):
        """Compiles each point alone, and returns the objects. `{n}` in a flag is its value."""
        for n in values:
            self.generate(f"k{n}", template, [n])
            self.compile(f"k{n}", *[flag.format(n=n) for flag in flags], **options)
        return [f"k{n}.o" for n in values]

    @staticmethod
    def entry(n):
        return Target(**LIBRARY).symbol({"n": n}) + "_entry"

    def build_main(self, values=(16, 32), before="", after=""):
        """Compiles main.o, which calls each point, without the wrapper."""
        entries = [self.entry(n) for n in values]
        declarations = "".join(f'extern "C" void (*{entry}())();\n' for entry in entries)
        calls = "".join(f"{entry}()();\n" for entry in entries)
        self.write("main.cc", f"{before}\n{declarations}int main() {{\n{calls}{after}\n}}")
        self.run("g++", "-std=c++17", "-I.", "-c", "main.cc")

    def link(self, *inputs, linker="bfd", output="program", succeeds=True):
        command = ["g++", f"-fuse-ld={linker}", "-Wl,--gc-sections", *inputs, "-o", output]
        return self.run(*command, succeeds=succeeds)

    def output_of(self, *inputs, linker="bfd"):
        """Links a program and runs it."""
        assert self.link(*inputs, linker=linker) == ""
        return self.run("./program")

    def values_of(self, *inputs, linker="bfd"):
        """For each name, the numbers that the program gives to SHOW, in order."""
        values = {}
        for line in self.output_of(*inputs, linker=linker).splitlines():
            name, number = line.split()
            values.setdefault(name, []).append(int(number))
        return values
