"""Both back ends compile for gfx90a and link. Nothing is run."""

import re
from pathlib import Path


def test_every_point_has_gpu_code():
    library = Path("aiter/gfx90a.so").read_bytes()
    assert set(re.findall(rb"amdgcn-amd-amdhsa--(gfx\w+)", library)) == {b"gfx90a"}
    # Only GPU code has kernel descriptors, whose names end in .kd.
    kernels = set(re.findall(rb"GradientsILi(\d+)ELb(\d)ELi(\d)E\w+\.kd", library))
    assert {tuple(map(int, kernel)) for kernel in kernels} == {
        (head_dim, causal, rows)
        for head_dim, rows in [(32, 1), (64, 1), (64, 4)]
        for causal in [0, 1]
    }
