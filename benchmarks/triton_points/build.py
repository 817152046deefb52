"""Times a cold build of 200 Triton points beside `triton.compile`, which the JIT calls for each.

It needs torch and the pinned version of Triton, but no GPU. Its arguments start Bazel.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

ROOT = Path(__file__).parents[2]
TARGET = "//benchmarks/triton_points:softmax"

sys.path += [str(ROOT / "benchmarks"), str(ROOT / "tests/triton")]

from results import Table  # noqa: E402
from sample_kernels import softmax  # noqa: E402


def bazel(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([*(sys.argv[1:] or ["./bazelw"]), *arguments], cwd=ROOT, check=True)
    return time.perf_counter() - start


def written(ending: str) -> Any:
    return json.loads((ROOT / f"bazel-bin/benchmarks/triton_points/softmax.{ending}").read_bytes())


def jit(aligned: bool) -> tuple[float, float]:
    """Returns the seconds, and those of the CPU."""
    attributes = {(index,): [["tt.divisibility", 16]] for index in range(4) if aligned}
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    for point in written("manifest.json")["points"]:
        options = dict(point["params"])
        pointer, block = "*" + options.pop("dtype"), options.pop("BLOCK")
        types = dict(zip(softmax.arg_names, [pointer, "i32"] * 2 + ["constexpr"], strict=True))
        source = triton.compiler.ASTSource(softmax, types, {"BLOCK": block}, attributes)
        triton.compile(source, GPUTarget("cuda", 90, 32), options)
    return time.perf_counter() - start, sum(os.times()[:4]) - cpu_start


def main() -> None:
    # This fetches the tools and starts the server. A new variable then makes every action new.
    bazel("build", TARGET + ".manifest")
    fresh = ["--disk_cache=", f"--action_env=KERNELGEN_BENCHMARK={uuid.uuid4()}"]
    seconds = bazel("build", TARGET, *fresh)
    bazel("build", TARGET + ".report", *fresh)
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        aligned, unaligned = jit(True), jit(False)
    rows = {
        "The build, for all calls": (seconds, written("report.json")["total"]["cpu_seconds"]),
        "The JIT, for aligned calls": aligned,
        "The JIT, for unaligned calls": unaligned,
    }
    machine = f"{os.cpu_count()} cores, Triton {triton.__version__}"
    columns = "what", "seconds", "CPU seconds in Triton"
    table = Table("triton_build", "200 softmax points", *columns, machine=machine)
    for name, times in rows.items():
        table.add(name, *times)


if __name__ == "__main__":
    main()
