"""The names that generated functions use. An op or a parameter may hide any of Python's own."""

from math import prod
from typing import Any

from .op import HAS_TORCH

if HAS_TORCH:
    import torch

    from .torch_ops import DTYPES, PLAIN, is_watched

    empty_like, is_grad_enabled = torch.empty_like, torch.is_grad_enabled
    increment_version = torch.autograd.graph.increment_version
else:
    _UNUSED: Any = ()
    DTYPES = PLAIN = is_watched = empty_like = is_grad_enabled = increment_version = _UNUSED

__all__ = [
    "DTYPES",
    "PLAIN",
    "ceil_div",
    "empty_like",
    "increment_version",
    "is_grad_enabled",
    "is_watched",
    "prod",
    "round_up",
]


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b
