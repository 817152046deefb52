"""A consumer module of this ruleset, with a Bazel server of its own."""

import json
import re
import subprocess
import time
from pathlib import Path

import psutil
from workload import HERE, Result, Workload, objects_since

RULESET = HERE.parents[1]

# As docs/setup.md advises for a machine with few cores.
STARTUP = [
    "--host_jvm_args=-XX:TieredStopAtLevel=1",
    "--host_jvm_args=-XX:+UseSerialGC",
    "--digest_function=blake3",
]

_MODULE = f"""\
module(name = "benchmark")
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "rules_kernelgen", version = "0.2.0")
local_path_override(module_name = "rules_kernelgen", path = {str(RULESET)!r})
"""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_kernelgen//rules:defs.bzl", "kernel_library", "product")

cc_library(
    name = "headers",
    hdrs = glob(["include/**"], allow_empty = True),
    includes = ["include"],
)

kernel_library(
    name = "k",
    template = "k.j2",
    points = product(row = range({rows}), column = range({columns}), max_points = 50000),
    deps = [":headers"],
    max_points = 50000,
    {attributes},
)
"""

# Options whose value names a file of this build, or an arch. CMake sets its own.
_PATH_OPTIONS = {"-c", "-o", "-x", "-ccbin", "-gencode", "-I", "-isystem"}


class Bazel:
    def __init__(self, folder: Path, command: str, jobs: int, cache: Path | None = None) -> None:
        self._root = folder / "module"
        self._output_base = folder / "output"
        self._command = [command, f"--output_base={self._output_base}", *STARTUP]
        self._flags = ["-c", "opt", f"--jobs={jobs}", f"--disk_cache={cache or ''}"]
        # An object from the cache is a new file too, so only this log tells what was compiled.
        self._log = folder / "actions.json" if cache else None
        if self._log:
            self._flags.append(f"--execution_log_json_file={self._log}")

    def declare(self, workload: Workload) -> None:
        workload.copy_sources(self._root)
        attributes: dict[str, object] = {"archs": list(workload.archs)}
        if not workload.cuda:
            attributes = {"language": "c++"}
        if workload.batch:
            attributes["batch"] = ["column"]
        if workload.device_only:
            attributes["device_only"] = True
        if workload.dispatcher or workload.device_only:
            attributes |= {"signature": "void(float*)", "key_order": "alphabetical"}
        if not (self._root / "MODULE.bazel").exists():
            (self._root / "MODULE.bazel").write_text(_MODULE)
        text = ", ".join(f"{name} = {value!r}" for name, value in attributes.items())
        (self._root / "BUILD.bazel").write_text(
            _BUILD.format(rows=workload.rows, columns=workload.columns, attributes=text)
        )

    def _run(self, *arguments: str) -> str:
        process = subprocess.run(
            [*self._command, *arguments], cwd=self._root, capture_output=True, text=True
        )
        if process.returncode:
            raise RuntimeError(f"bazel {' '.join(arguments)} failed:\n{process.stderr}")
        return process.stdout

    def build(self, *arguments: str, target: str = "//:k") -> Result:
        start = time.time()
        self._run("build", *self._flags, *arguments, target)
        seconds = time.time() - start
        if self._log:
            actions = json.loads("[" + self._log.read_text().replace("\n}{", "\n},{") + "]")
            compiles = [each for each in actions if each["mnemonic"] == "KernelCompile"]
            return Result(seconds, sum(not each.get("cacheHit") for each in compiles))
        return Result(seconds, objects_since(self._root / "bazel-bin/k.objects", start))

    def fetch(self) -> None:
        """Downloads what a build needs, and leaves no server and nothing built."""
        self._run("build", *self._flags, "--nobuild", "//:k")
        self._run("clean")
        self.stop()

    def stop(self) -> None:
        self._run("shutdown")

    def remove(self) -> None:
        self._run("clean", "--expunge")

    def nvcc_command(self) -> list[str]:
        """The compiler and the flags that rules_cuda chooses, for the peer to use too."""
        query = 'mnemonic("CudaCompile", filter("_row0$", deps(//:k)))'
        actions = json.loads(self._run("aquery", "-c", "opt", "--output=jsonproto", query))
        nvcc, *words = actions["actions"][-1]["arguments"]
        flags = [
            word
            for before, word in zip(["", *words], words, strict=False)
            if not {before, word} & _PATH_OPTIONS and not re.match("--frandom-seed", word)
        ]
        return [str((self._output_base / nvcc).resolve()), *flags]

    def _processes(self) -> list[psutil.Process]:
        server = psutil.Process(int((self._output_base / "server/server.pid.txt").read_text()))
        return [server, *server.children(recursive=True)]

    def peak_mb(self) -> float:
        """The peak resident memory of the server and its workers."""
        statuses = [Path(f"/proc/{each.pid}/status").read_text() for each in self._processes()]
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", "".join(statuses)))) / 1024
