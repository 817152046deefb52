"""Times builds with this ruleset and with CMake and Ninja.

docs/build-benchmarks.md gives the method.
"""

import argparse
import contextlib
import dataclasses
import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from with_bazel import RULESET, Bazel
from with_ninja import Ninja
from workload import Result, Workload

sys.path.append(str(Path(__file__).parents[1]))

from results import Table


@dataclasses.dataclass(frozen=True)
class Row:
    case: str
    ours: Result
    ninja: Result
    other: tuple[str, Result] | None = None
    peak_mb: float | None = None

    def over_best_peer(self) -> float:
        peers = [self.ninja, *(self.other[1:] if self.other else [])]
        return self.ours.seconds / min(peer.seconds for peer in peers)

    def cells(self) -> list[object]:
        name, other = self.other or (None, None)
        counts = dataclasses.astuple(self.ours) + dataclasses.astuple(self.ninja)
        ratio = self.ours.seconds / self.ninja.seconds
        return [self.case, *counts, ratio, name, other.seconds if other else None, self.peak_mb]


class Bench:
    """Makes contenders, each in a new folder."""

    def __init__(self, folder: Path, bazel: str, jobs: int, cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self._bazel = bazel
        self._jobs = jobs
        self._cleanup = cleanup
        self._count = 0

    @functools.cached_property
    def _nvcc(self) -> list[str]:
        probe = Bazel(self._new_folder(), self._bazel, self._jobs)
        probe.declare(Workload("tiny.j2", 1, 1))
        self._cleanup.callback(probe.remove)
        command = probe.nvcc_command()
        probe.stop()
        return command

    def _new_folder(self) -> Path:
        self._count += 1
        return self.folder / str(self._count)

    def bazel(self, workload: Workload, cached: bool = False) -> Bazel:
        cache = self.folder / "disk_cache" if cached else None
        bazel = Bazel(self._new_folder(), self._bazel, self._jobs, cache)
        self._cleanup.callback(bazel.remove)
        bazel.declare(replace(workload, rows=1, columns=1))
        bazel.fetch()
        bazel.declare(workload)
        return bazel

    def ninja(self, workload: Workload, cached: bool = False, unity: bool = False) -> Ninja:
        cache = self.folder / "ccache" if cached else None
        ninja = Ninja(self._new_folder(), self._nvcc, self._jobs, cache, unity)
        ninja.declare(workload)
        return ninja

    def once(self, workload: Workload, cached: bool = False) -> Result:
        bazel = self.bazel(workload, cached)
        result = bazel.build()
        bazel.stop()
        return result


def steady(bench: Bench) -> Iterator[Row]:
    workload = Workload("steady.cu.j2", 8, 8)
    ninja, ordinary = bench.ninja(workload), bench.bazel(workload)
    device_only, peer = bench.once(replace(workload, device_only=True)), ninja.build()
    yield Row("Cold, 64 long kernels, device-only", device_only, peer)
    yield Row("Cold, 64 long kernels, ordinary", ordinary.build(), peer)
    ordinary.declare(replace(workload, rows=9))
    ninja.declare(replace(workload, rows=9))
    yield Row("Add 8 of those, ordinary", ordinary.build(), ninja.build())
    ordinary.stop()


def second_arch(bench: Bench) -> Iterator[Row]:
    workload = Workload("steady.cu.j2", 1, 8, device_only=True)
    bazel, ninja = bench.bazel(workload), bench.ninja(workload)
    for each in (bazel, ninja):
        each.build()
        each.declare(replace(workload, archs=("80", "90")))
    yield Row("Add a second arch to 8 long kernels, device-only", bazel.build(), ninja.build())
    bazel.stop()


def cute(bench: Bench) -> Iterator[Row]:
    site = bench.folder / "cutlass"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", site, "-r", RULESET / "tools/pypi/cutlass.txt"], check=True)
    workload = Workload("cute.cu.j2", 8, 8, headers=site / "cutlass_library/source/include")
    device_only = bench.once(replace(workload, device_only=True))
    batched = bench.once(replace(workload, batch=True))
    unity = "Unity build", bench.ninja(workload, unity=True).build()
    peer = bench.ninja(workload).build()
    yield Row("Cold, 64 CuTe points, device-only", device_only, peer, unity)
    yield Row("Cold, 64 CuTe points, ordinary, `batch` of 8", batched, peer, unity)


def checkout(bench: Bench) -> Iterator[Row]:
    headers = bench.folder / "rows"
    headers.mkdir()
    workload = Workload("including.cu.j2", 8, 2, headers=headers)
    for row in range(workload.rows):
        (headers / f"row{row}.h").write_text("#define VALUE 1\n")
    bench.once(workload, cached=True)
    bench.ninja(workload, cached=True).build()
    (headers / "row0.h").write_text("#define VALUE 2\n")
    yield Row(
        "Fresh checkout with a shared cache; a header of 2 of 16 points changed",
        bench.once(workload, cached=True),
        bench.ninja(workload).build(),
        ("ccache", bench.ninja(workload, cached=True).build()),
    )


def thousand(bench: Bench) -> Iterator[Row]:
    workload = Workload("tiny.j2", 10, 100, cuda=False)
    bazel, ninja = bench.bazel(workload), bench.ninja(workload)
    yield Row("Cold, 1,000 one-line C++ points", bazel.build(), ninja.build())
    repeats = [[each.build() for _ in range(5)] for each in (bazel, ninja)]
    ours, peer = (
        Result(statistics.median(run.seconds for run in five), sum(run.compiles for run in five))
        for five in repeats
    )
    yield Row("No change, 1,000 points", ours, peer)
    bazel.stop()


def select(bench: Bench) -> Iterator[Row]:
    # The peer's script would skip the other points, at no cost.
    peer = bench.ninja(Workload("tiny.j2", 2, 4)).build()
    for rows in [50, 500]:
        bazel = bench.bazel(Workload("tiny.j2", rows, 100, dispatcher=True))
        result = bazel.build("--//:k.select=row=0,1", "--//:k.select=column=0,1,2,3")
        yield Row(f"Cold, 8 of {rows * 100:,} points", result, peer, peak_mb=bazel.peak_mb())
        bazel.stop()


Case = Callable[[Bench], Iterator[Row]]

CASES: dict[str, Case] = {
    case.__name__: case for case in [cute, steady, second_arch, checkout, select, thousand]
}


def one_round(case: Case, bazel: str, jobs: int) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        return list(case(Bench(Path(folder), bazel, jobs, cleanup)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--bazel", default=str(RULESET / "bazelw"), help="default: bazelw")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: one a core")
    parser.add_argument("--rounds", type=int, choices=[1, 3, 5, 7], default=3, help="default: 3")
    options = parser.parse_args()
    if missing := [tool for tool in ["cmake", "ninja", "ccache"] if not shutil.which(tool)]:
        parser.error(f"the peer needs {', '.join(missing)} on PATH")

    columns = "case,rules_kernelgen,our compiles,Ninja,its compiles,ratio,other,its time,our MB"
    columns += ",least over best peer,most over best peer"
    table = Table("build", "Seconds", *columns.split(","), machine=f"{options.jobs} jobs")
    for name in options.cases:
        case = CASES[name]
        rounds = [one_round(case, options.bazel, options.jobs) for _ in range(options.rounds)]
        for repeats in zip(*rounds, strict=True):
            ordered = sorted(repeats, key=Row.over_best_peer)
            spread = ordered[0].over_best_peer(), ordered[-1].over_best_peer()
            table.add(*ordered[len(ordered) // 2].cells(), *spread)


if __name__ == "__main__":
    main()
