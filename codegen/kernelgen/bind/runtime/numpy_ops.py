"""Ops on NumPy arrays."""

import sys
from collections.abc import Sequence
from typing import Any

from .numpy_arrays import check_array, shareable
from .op import Op


def _empty(like: Any, shape: Sequence[int], dtype: str | None) -> Any:
    return sys.modules["numpy"].empty(shape, dtype or like.dtype)


def call(op: Op, given: Sequence[Any]) -> Any:
    op.expect_tensors(given, getattr(sys.modules.get("numpy"), "ndarray", ()), "NumPy array")
    arguments = list(given)
    for i in op.tensors:
        parameter = op.parameters[i]
        if given[i] is not None:
            check_array(parameter.name, given[i])
            arguments[i] = shareable(parameter.name, given[i], op.name * parameter.mutable)
    results = op.new_results(_empty, arguments)
    op.run(*[arguments[i] for i in op.order], *results)
    return op.pack(results)
