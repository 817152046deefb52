"""Runs the two programs of this folder, which must lie beside this file."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SKIPPED = 77

SOUND_CASES = ["clusters", "graph", "ptx", "results", "several_devices", "shared_memory", "threads"]
# The sanitizer reports each call that fails, and runs one kernel at a time.
OTHER_CASES = ["device_reset", "errors", "overlap"]


def run(*command: str | Path) -> str:
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if result.returncode == SKIPPED:
        pytest.skip(next(line for line in result.stdout.splitlines() if line.startswith("needs")))
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_ordinary_points() -> None:
    run(HERE / "ordinary")


@pytest.mark.parametrize("case", SOUND_CASES + OTHER_CASES)
def test_device_only_points(case: str) -> None:
    run(HERE / "device_only", case)


@pytest.mark.parametrize(
    ("tool", "case"),
    [("memcheck", case) for case in SOUND_CASES]
    + [(tool, "shared_memory") for tool in ["initcheck", "racecheck", "synccheck"]],
)
def test_device_only_points_are_clean(tool: str, case: str) -> None:
    if shutil.which("compute-sanitizer") is None:
        pytest.skip("needs compute-sanitizer")
    options = "--tool", tool, "--error-exitcode", "1"
    assert "0 errors" in run("compute-sanitizer", *options, HERE / "device_only", case)
