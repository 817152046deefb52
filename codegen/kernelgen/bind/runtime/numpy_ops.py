"""Ops on NumPy arrays."""

import sys
from collections.abc import Sequence
from typing import Any

from .numpy_arrays import check_array, is_numpy, shareable
from .op import Op
from .splits import Shape


def _empty(like: Any, shape: Shape | None, dtype: str | None) -> Any:
    numpy = sys.modules["numpy"]
    if shape is not None:
        return numpy.empty(shape, dtype or like.dtype)
    # numpy.empty_like would put a broadcast dimension innermost.
    order = sorted(range(like.ndim), key=lambda d: -(abs(like.strides[d]) or sys.maxsize))
    return numpy.empty(like.transpose(order).shape, like.dtype).transpose(numpy.argsort(order))


def _prepared(op: Op, given: Sequence[Any]) -> list[Any]:
    op.expect_tensors(given, getattr(sys.modules.get("numpy"), "ndarray", ()), "NumPy array")
    arguments = list(given)
    for i in op.tensors:
        parameter = op.parameters[i]
        if given[i] is not None:
            check_array(parameter.name, given[i])
            arguments[i] = shareable(parameter.name, given[i], op.name * parameter.mutable)
    return arguments


def call(op: Op, given: Sequence[Any]) -> Any:
    arguments = _prepared(op, given)
    results = op.new_results(_empty, arguments)
    op.run(*[arguments[i] for i in op.order], *results)
    return op.pack(results)


def call_into(op: Op, out: Any, given: Sequence[Any]) -> Any:
    arguments = _prepared(op, given)
    if not is_numpy(out):
        raise TypeError(f"out is a {type(out).__name__}; expected a NumPy array")
    check_array("out", out)
    if not op.run_into(*[arguments[i] for i in op.order], shareable("out", out, op.name)):
        result = call(op, arguments)
        op.check_out(out, result)
        out[...] = result
    return out
