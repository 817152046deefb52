"""Every kernel is clean under compute-sanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("library", ["attention", "paged"])
def test_attention_is_clean(cuda, library, tool):
    assert_clean(library, tool)


@pytest.mark.parametrize("tool", TOOLS)
def test_fp4_is_clean(gpu, tool):
    assert_clean("fp4", tool)


def assert_clean(library, tool):
    if shutil.which("compute-sanitizer") is None:
        pytest.skip("needs compute-sanitizer")
    # initcheck must see torch's kernels too, since they initialise the inputs.
    only_ours = [] if tool == "initcheck" else ["--kernel-name", "kns=flash"]
    workload = [sys.executable, Path(__file__).with_name("sanitizer_workload.py"), library]
    options = "--tool", tool, "--error-exitcode", "1", "--demangle", "simple"
    result = subprocess.run(
        ["compute-sanitizer", *options, *only_ours, *workload],
        # Gives each tensor an allocation of its own, so that the sanitizer knows its bounds.
        env={**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout[:20000]
    assert "workload finished" in result.stdout
    assert " 0 errors" in result.stdout or "(0 errors, 0 warnings)" in result.stdout
