"""The record of options agrees with the extensions, which read it by position."""

import numpy as np
import pytest

from flash_kernels import _attention, _paged
from flash_kernels._attention_options import Options

X = np.zeros((1, 1, 1, 8), np.float16)


@pytest.mark.parametrize("module", [_attention, _paged], ids=["attention", "paged"])
@pytest.mark.parametrize("name", Options._fields)
def test_each_option_is_read_under_its_own_name(module, name):
    with pytest.raises(TypeError, match=f"^{name} has type .*; expected"):
        module.forward_kvcache(X, X, X, X.copy(), None, None, None, *Options(**{name: "wrong"}))


def test_an_option_that_only_one_side_has_is_refused():
    tensors = X, X, X, X.copy(), None
    with pytest.raises(TypeError, match=f"{Options._fields[-1]} is missing"):
        _attention.forward(*tensors, *Options()[:-1])
    with pytest.raises(TypeError, match=f"arguments; expected {len(tensors) + len(Options())}"):
        _attention.forward(*tensors, *Options(), None)
