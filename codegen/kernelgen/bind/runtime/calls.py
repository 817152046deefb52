"""The names that generated functions use. An op or a parameter may hide any of Python's own."""

import sys
from collections.abc import Sequence
from math import prod
from typing import Any

from . import numpy_ops
from .op import Op

try:
    import torch
except ImportError:
    _HAS_TORCH = False
else:
    _HAS_TORCH = True

if _HAS_TORCH:
    from . import torch_ops
    from .torch_autocast import autocast
    from .torch_layouts import readable, zeros_beside
    from .torch_ops import DTYPES
    from .torch_tensors import AUTOGRAD, way_of

    empty_like, increment_version = torch.empty_like, torch.autograd.graph.increment_version
    is_autocast = torch._C._is_any_autocast_enabled
else:
    _UNUSED: Any = ()
    AUTOGRAD = DTYPES = autocast = empty_like = increment_version = _UNUSED
    readable = zeros_beside = _UNUSED
    is_autocast = bool

    def way_of(*tensors: Any) -> int:
        return -1


__all__ = [
    "AUTOGRAD",
    "DTYPES",
    "autocast",
    "call",
    "call_into",
    "ceil_div",
    "empty_like",
    "increment_version",
    "is_autocast",
    "prod",
    "readable",
    "register",
    "round_up",
    "way_of",
    "zeros_beside",
]


def ceil_div(a: int, b: int) -> int:
    # torch's symbolic sizes simplify the first form best.
    return (a + b - 1) // b if b > 0 else -(-a // b)


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


def register(op: Op) -> None:
    if _HAS_TORCH:
        torch_ops.register(op)


def _framework(op: Op, arguments: Sequence[Any]) -> Any:
    if _HAS_TORCH and isinstance(arguments[op.first], torch.Tensor):
        return torch_ops
    jax = sys.modules.get("jax")
    if jax and any(isinstance(arguments[i], jax.Array) for i in op.tensors):
        from . import jax_ops

        return jax_ops
    return numpy_ops


def call(op: Op, *arguments: Any) -> Any:
    """Any call but one on plain torch tensors."""
    return _framework(op, arguments).call(op, arguments)


def call_into(op: Op, out: Any, *arguments: Any) -> Any:
    return _framework(op, arguments).call_into(op, out, arguments)
