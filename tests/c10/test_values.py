"""Our c10 headers give what torch's own do."""

import subprocess
from pathlib import Path

import torch

HERE = Path(__file__).parent


def test_one_program_prints_the_same_with_both(tmp_path):
    root, program = Path(torch.__path__[0]), tmp_path / "values"
    options = f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lc10"
    subprocess.run(["g++", "-std=c++20", HERE / "values.cc", "-o", program, *options], check=True)
    ours, theirs = (
        subprocess.check_output([x], text=True).splitlines() for x in (HERE / "values", program)
    )
    assert len(ours) > 8000
    for pair in zip(ours, theirs, strict=True):
        assert pair[0] == pair[1]
