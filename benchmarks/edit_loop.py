"""Times the way from a saved edit of one device-only point to the reloaded module.

It edits a copy of the quick start. With a GPU, the time includes a call of the new kernel.
"""

import argparse
import importlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

CHECKOUT = Path(__file__).resolve().parents[1]

MODULE = f"""\
bazel_dep(name = "rules_kernelgen", version = "0.2.0")
local_path_override(module_name = "rules_kernelgen", path = "{CHECKOUT}")
"""

ONE_POINT = ["--//:acme.select=dtype=fp32", "--//:acme.select=width=1024"]


def time_edits(folder: Path, build: list[str | Path], edits: int) -> list[float]:
    subprocess.run(build, cwd=folder, check=True)
    sys.path.insert(0, str(folder / "bazel-bin"))
    acme = importlib.import_module("acme")
    template = folder / "rms_norm.cu.j2"
    original = template.read_text()
    ones = torch.ones(1, 1024, device="cuda") if torch.cuda.is_available() else None
    seconds = []
    for _ in range(edits):
        factor = time.time() % 1000  # No cache has this code.
        start = time.perf_counter()
        template.write_text(original.replace("= scale *", f"= {factor}f * scale *"))
        subprocess.run(build, cwd=folder, check=True, capture_output=True)
        importlib.reload(acme)
        if ones is not None:
            torch.testing.assert_close(acme.rms_norm(ones, ones[0]), factor * ones)
        seconds.append(time.perf_counter() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=15)
    parser.add_argument("--all-points", action="store_true", help="build all four points")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(CHECKOUT / "examples/quickstart", Path(scratch, "module")))
        (folder / "MODULE.bazel").write_text(MODULE)
        bazel = CHECKOUT / "bazelw"
        flags += [] if options.all_points else ONE_POINT
        try:
            seconds = time_edits(
                folder, [bazel, "build", "-c", "opt", "//:acme", *flags], options.edits
            )
        finally:
            subprocess.run([bazel, "clean", "--expunge"], cwd=folder, check=True)
    print(f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
