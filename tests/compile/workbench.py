"""Runs the compiler's wrapper as the rules do, but without Bazel.

Outside Bazel, set KERNELGEN_TEST_WRAPPER to the wrapper's path.
"""

import os
import subprocess
import textwrap

WRAPPER = os.path.abspath(os.environ["KERNELGEN_TEST_WRAPPER"])


class Workbench:
    """A folder in which to compile, link and run."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def read(self, name):
        return (self.folder / name).read_text()

    def run(self, *command, succeeds=True):
        """Returns all that the command prints."""
        result = subprocess.run(
            command,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        assert result.returncode in ([0] if succeeds else [1]), result.stdout
        return result.stdout

    def wrap(self, stem, *command, headers=(), succeeds=True, **options):
        """Runs a command that writes `<stem>.o` through the wrapper."""
        self.write(f"{stem}.headers", "".join(f"{header}\n" for header in headers))
        options = {
            "description": stem,
            "source": f"{stem}.cc",
            "object": f"{stem}.o",
            "headers": f"{stem}.headers",
            "unused": f"{stem}.unused",
            "cost": f"{stem}.cost",
            "ptxas_log": "hide",
            "names": "hide",
        } | options
        words = [word for name, value in options.items() if value for word in (f"--{name}", value)]
        return self.run(WRAPPER, *words, "--", *command, succeeds=succeeds)

    def compile(self, stem, *flags, compiler="g++", **options):
        """Compiles `<stem>.cc`."""
        command = [compiler, "-std=c++17", "-I.", *flags, "-MD", "-MF", f"{stem}.d"]
        command += ["-c", f"{stem}.cc", "-o", f"{stem}.o"]
        return self.wrap(stem, *command, **{"depfile": f"{stem}.d"} | options)

    def output_of(self, *inputs):
        """Links a program and runs it."""
        self.run("g++", "-std=c++17", "-I.", *inputs, "-o", "program")
        return self.run("./program")
