"""The package without its compiled modules."""

import sys

import numpy as np
import pytest

import flash_kernels
from flash_kernels._extensions import extension

X = np.zeros((1, 1, 1, 64), np.float16)
CALLS = {
    "//:flash_kernels": lambda: flash_kernels.flash_attn_func(X, X, X),
    "//:paged_kernels": lambda: flash_kernels.flash_attn_with_kvcache(
        X, X, X, block_table=np.int32([[0]])
    ),
    "//:fp4_kernels": lambda: flash_kernels.quantize_fp4(X[0, 0]),
}


@pytest.mark.parametrize("target", CALLS)
def test_a_call_names_the_target_to_build(monkeypatch, target):
    for module in "_attention", "_paged", "_fp4":
        monkeypatch.setitem(sys.modules, f"flash_kernels.{module}", None)
    extension.cache_clear()
    with pytest.raises(ImportError, match=f"was not built; depend on {target}"):
        CALLS[target]()
