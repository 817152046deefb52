"""The module of an extension with ops, and what is special to NumPy."""

import ast
import inspect
import sys
from pathlib import Path

import host_ops as ops
import numpy as np
import pytest


def test_no_framework_is_needed():
    assert not {"torch", "jax"} & sys.modules.keys()


def test_the_signature_and_the_docstring():
    signature = "(x, bias=None, counts=None, *, sign='plain', limit=None)"
    assert str(inspect.signature(ops.mirror)) == signature
    assert "counts: int32[n], changed in place, or None" in ops.mirror.__doc__
    assert inspect.getdoc(ops.rms_norm).startswith("Scales each row to a root mean square of 1.\n")
    assert "rstd: dtype[*rows]" in ops.rms_norm.__doc__


def test_the_stub_has_every_public_name():
    folder = Path(ops.__file__).parent
    stub = ast.parse((folder / "__init__.pyi").read_text())
    named = {each.name: each for each in stub.body if hasattr(each, "name")}
    assert sorted(name for name in named if name[0] != "_") == sorted(ops.__all__)
    assert ast.unparse(named["rms_norm"]).startswith(
        "def rms_norm(x: _Array, weight: _Array, eps: float=1e-06, offset: _Array | None=None) "
        "-> tuple[_Array, _Array]:"
    )
    assert (folder / "py.typed").exists()


def test_read_only_arrays():
    x, counts = np.float32([[1, 2]]), np.int32([0, 0])
    x.flags.writeable = False
    assert ops.mirror(x, None, counts)[0].tolist() == [[2, 1]] and counts.tolist() == [1, 1]
    counts.flags.writeable = False
    with pytest.raises(ValueError, match="counts is read-only, but mirror writes it"):
        ops.mirror(x, None, counts)


def test_another_byte_order():
    with pytest.raises(ValueError, match="x has dtype >f4"):
        ops.mirror(np.ones((1, 2), ">f4"))


def test_a_negative_stride():
    assert ops.mirror(np.float32([[1, 2], [3, 4]])[::-1])[0].tolist() == [[4, 3], [2, 1]]


def test_what_the_function_could_not_take_is_refused():
    with pytest.raises(ValueError, match="type is 40000; the kernel takes -32768 to 32767"):
        ops.max(np.int32([1]), 40000)
    with pytest.raises(ValueError, match=r"min has dtype int64, but .* to 32-bit integers"):
        ops.max(np.int64([1]))


def test_a_status_other_than_zero():
    with pytest.raises(RuntimeError, match="max failed with status 7"):
        ops.max(np.int32([1]), 0)
