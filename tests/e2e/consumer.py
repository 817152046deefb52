"""A module that depends on the ruleset, and a Bazel server to build it with."""

import json
import os
import re
import subprocess
import sys
import tarfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

# bazelw names itself here, so that the tests use the profile that started them.
BAZEL = os.environ.get("KERNELGEN_TEST_BAZEL", "bazel")

# These servers do not live long enough to gain from the JVM's optimising compiler.
SHORT_LIVED = ["--host_jvm_args=-XX:TieredStopAtLevel=1"]

MODULE = """\
module(name = "consumer")
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "rules_cuda", version = "0.3.0")
bazel_dep(name = "rules_kernelgen", version = "0.2.0")
bazel_dep(name = "rules_python", version = "1.7.0")
local_path_override(module_name = "rules_kernelgen", path = "../ruleset")
"""

LOADS = """\
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_kernelgen//rules:defs.bzl", "kernel_chain", "kernel_library", "kernel_subset")
load("@rules_kernelgen//rules:defs.bzl", "kernel_budget_test", "product", "py_extension")
load("@rules_kernelgen//rules:defs.bzl", "kernel_op", "kernel_wheel")
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")
package(default_visibility = ["//visibility:public"])
"""


def unpack_snapshot(folder):
    with tarfile.open(os.environ["KERNELGEN_TEST_SNAPSHOT"]) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)
    return folder


def user_environment():
    """Without what tells a program that it is part of a Bazel test."""
    inner = ("TEST_", "RUNFILES_", "PYTHON", "JAVA_RUNFILES", "XML_OUTPUT_FILE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inner)}
    environment["PATH"] = f"{Path(sys.executable).resolve().parent}:{environment['PATH']}"
    return environment


def framework_environment(*folders):
    """In this, sys.executable has the frameworks that the test needs, and these folders."""
    return user_environment() | {"PYTHONPATH": os.pathsep.join([*map(str, folders), *sys.path])}


def output_of(*command, **options):
    return subprocess.check_output(command, env=user_environment(), text=True, **options).strip()


def pip_install(folder, *packages, python=sys.executable):
    """Makes a clean environment with these packages, and returns its folder of programs."""
    output_of(python, "-m", "venv", folder)
    output_of(folder / "bin/pip", "install", "--quiet", *packages)
    return folder / "bin"


def call(rule, **attributes):
    return f"{rule}({', '.join(f'{name} = {value!r}' for name, value in attributes.items())})"


class Starlark(str):
    """An attribute that `call` writes as an expression."""

    __repr__ = str.__str__


def _json_stream(text):
    decoder, position = json.JSONDecoder(), 0
    while (position := text.find("{", position)) >= 0:
        value, position = decoder.raw_decode(text, position)
        yield value


@dataclass
class Build:
    """What one Bazel command did."""

    status: int
    output: str
    messages: str
    spawns: list

    def executed(self, mnemonic):
        """The first output of each such action that ran, rather than came from a cache."""
        return sorted(
            spawn["listedOutputs"][0]
            for spawn in self.spawns
            if spawn["mnemonic"] == mnemonic and not spawn.get("cacheHit")
        )

    @property
    def kernels(self):
        """The stem of each compiled translation unit."""
        assert not self.executed("CudaCompile"), "a recipe was built"
        return sorted(Path(path).stem for path in self.executed("KernelCompile"))

    @property
    def other_compiles(self):
        return [path for path in self.executed("CppCompile") if "/external/" not in path]


class Module:
    def __init__(self, root, output_base, bazel=BAZEL):
        self.root = root
        self.command = [bazel, f"--output_base={output_base}", "--max_idle_secs=600", *SHORT_LIVED]
        self._log = output_base.with_suffix(".json")
        self.output_base = output_base

    @classmethod
    def create(cls, folder):
        unpack_snapshot(folder / "ruleset")
        (folder / "module").mkdir()
        (folder / "module/MODULE.bazel").write_text(MODULE)
        return cls(folder / "module", folder / "output")

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [*self.command, *map(str, arguments)],
            cwd=self.root,
            env=user_environment(),
            encoding="utf-8",
            errors="replace",
            **options,
        )

    def bazel(self, command, *arguments, succeeds=True, log=True):
        self._log.unlink(missing_ok=True)
        flags = [f"--execution_log_json_file={self._log}"] if log else []
        process = self.start(
            command, *flags, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        output, messages = process.communicate()
        assert (process.returncode == 0) == succeeds, output + messages
        spawns = list(_json_stream(self._log.read_text())) if self._log.exists() else []
        return Build(process.returncode, output, messages, spawns)

    def close(self):
        self.bazel("clean", "--expunge", log=False)


class Package:
    """A folder of the module. In arguments, `//.` stands for it."""

    def __init__(self, module, name):
        self.module = module
        self.name = name
        self.folder = module.root / name
        self.bin = module.root / "bazel-bin" / name

    def expand(self, text):
        return str(text).replace("//.", f"//{self.name}").replace('"./', f'"{self.name}/')

    def write(self, name, content):
        """In text, `"./a.h"` is a file of this package."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = self.expand(textwrap.dedent(content)).encode()
        path.write_bytes(content)
        return path

    def declare(self, *targets, loads=""):
        self.write(
            "BUILD.bazel",
            (loads and loads + "\n") + LOADS + "\n".join(map(textwrap.dedent, targets)) + "\n",
        )

    def bazel(self, command, *arguments, **options):
        arguments = [f"//.{each}" if str(each).startswith(":") else each for each in arguments]
        return self.module.bazel(command, *map(self.expand, arguments), **options)

    def build(self, *arguments, **options):
        return self.bazel("build", *arguments, **options)

    def error(self, *arguments):
        """The messages of a build that fails before it compiles a kernel."""
        build = self.build(*arguments, succeeds=False)
        assert build.kernels == []
        return build.messages.replace(f"//{self.name}", "//.")

    def execute(self, binary, *arguments, stdin="", **environment):
        """Runs a program that has been built, and returns its lines."""
        result = subprocess.run(
            [self.bin / binary, *map(str, arguments)],
            input=stdin,
            env=user_environment() | environment,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.replace(f"//{self.name}", "//.").splitlines()

    def manifest(self, name, *flags):
        assert self.build(f":{name}.manifest", *flags).kernels == []
        manifest = json.loads((self.bin / f"{name}.manifest.json").read_text(encoding="utf-8"))
        assert manifest["version"] == 1
        return manifest["points"]

    def sources(self, name, *flags):
        build = self.build(f":{name}.srcs", *flags)
        assert build.kernels == []
        files = [self.module.root / path for path in re.findall("  (bazel-bin/.*)", build.messages)]
        return {file.name: file.read_bytes().decode() for file in files}
