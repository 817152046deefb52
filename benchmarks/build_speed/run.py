"""Times builds with this ruleset and with CMake and Ninja, and prints a Markdown table.

docs/build-benchmarks.md gives the method.
"""

import argparse
import contextlib
import dataclasses
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from with_bazel import RULESET, Bazel
from with_ninja import Ninja
from workload import HERE, Result, Workload

Row = list[str]


def cell(result: Result) -> str:
    return f"{result.seconds:.{2 if result.seconds < 2 else 1}f} s ({result.compiles})"


class Bench:
    """Makes contenders, each in a new folder."""

    def __init__(self, folder: Path, bazel: str, jobs: int, cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self._bazel = bazel
        self._jobs = jobs
        self._cleanup = cleanup
        self._count = 0
        probe = self.bazel(Workload("tiny.j2", 1, 1))
        self._nvcc = probe.nvcc_command()
        probe.stop()

    def _new_folder(self) -> Path:
        self._count += 1
        return self.folder / str(self._count)

    def bazel(self, workload: Workload, cache: str = "") -> Bazel:
        shared = self.folder / f"{cache}.bazel" if cache else None
        bazel = Bazel(self._new_folder(), self._bazel, self._jobs, shared)
        bazel.declare(workload)
        self._cleanup.callback(bazel.remove)
        return bazel

    def ninja(self, workload: Workload, cache: str = "") -> Ninja:
        shared = self.folder / f"{cache}.ccache" if cache else None
        ninja = Ninja(self._new_folder(), self._nvcc, self._jobs, shared)
        ninja.declare(workload)
        return ninja

    def contenders(self, workload: Workload, cache: str) -> tuple[Bazel, Ninja, Ninja]:
        bazel = self.bazel(workload, cache)
        bazel.fetch()
        return bazel, self.ninja(workload), self.ninja(workload, cache)


def steady(bench: Bench) -> Iterator[Row]:
    workload = Workload("steady.cu.j2", 8, 8)
    contenders = bench.contenders(workload, "steady")
    yield ["Cold, 64 points", *(cell(each.build()) for each in contenders)]

    wider = dataclasses.replace(workload, rows=9)
    for each in contenders:
        each.declare(wider)
    yield ["Add one axis value", *(cell(each.build()) for each in contenders)]
    contenders[0].stop()

    bazel, cached = bench.bazel(wider, "steady"), bench.ninja(wider, "steady")
    yield ["Second checkout, warm cache", cell(bazel.build()), "has no cache", cell(cached.build())]


def cute(bench: Bench) -> Iterator[Row]:
    site = bench.folder / "cutlass"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", site, "-r", HERE / "cutlass.txt"], check=True)
    headers = site / "cutlass_library/source/include"
    contenders = bench.contenders(Workload("cute.cu.j2", 2, 8, headers=headers, batch=True), "cute")
    yield ["Cold, 16 CuTe points, `batch` of 8", *(cell(each.build()) for each in contenders)]


def thousand(bench: Bench) -> Iterator[Row]:
    workload = Workload("tiny.j2", 10, 100, cuda=False)
    bazel, plain, cached = bench.contenders(workload, "thousand")
    script = plain.generate_cpu_seconds(workload)
    runs = []
    for _ in range(3):
        runs.append([bazel.generate_cpu_seconds(), bazel.generate_cpu_seconds()])
        bazel.stop()
    for server, ours in zip(["new", "warm"], zip(*runs, strict=True), strict=True):
        cells = (f"{each:.1f} ms" for each in [statistics.median(ours), script, script])
        yield [f"Generate 1,000 points, CPU a point, {server} server", *cells]

    yield ["Cold, 1,000 one-line C++ points", *(cell(e.build()) for e in (bazel, plain, cached))]
    repeats = [[each.build() for _ in range(5)] for each in (bazel, plain, cached)]
    medians = [
        Result(statistics.median(run.seconds for run in five), sum(run.compiles for run in five))
        for five in repeats
    ]
    yield ["No change, 1,000 points", *map(cell, medians)]


def select(bench: Bench) -> Iterator[Row]:
    for rows in [5, 20, 50]:
        bazel = bench.bazel(Workload("tiny.j2", rows, 100, dispatcher=True))
        bazel.fetch()
        result = bazel.build("--//:k.select=row=0,1", "--//:k.select=column=0,1,2,3")
        ours = f"{cell(result)}, {bazel.peak_mb():,.0f} MB"
        bazel.stop()
        # The peer's script would skip the other points, at no cost.
        peers = [bench.ninja(Workload("tiny.j2", 2, 4), cache) for cache in ["", f"select{rows}"]]
        yield [f"Cold, 8 of {rows * 100:,} points", ours, *(cell(each.build()) for each in peers)]


CASES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    case.__name__: case for case in [steady, cute, thousand, select]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--bazel", default=str(RULESET / "bazelw"), help="default: bazelw")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: one a core")
    options = parser.parse_args()
    if missing := [tool for tool in ["cmake", "ninja", "ccache"] if not shutil.which(tool)]:
        parser.error(f"the peer needs {', '.join(missing)} on PATH")

    print("| Case | rules_kernelgen | Ninja | Ninja and ccache |\n|---|---|---|---|")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
            for row in CASES[name](Bench(Path(folder), options.bazel, options.jobs, cleanup)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
