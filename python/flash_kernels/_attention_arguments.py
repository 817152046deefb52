"""Turns the arguments of the attention functions into the fields of `Options`."""

import numbers
import operator
from typing import Any

from flash_kernels._arrays import Array, check_arrays, empty, is_torch


def integer(value: Any) -> Any:
    """Reads a tensor of one element, which waits for its device. A symbolic int stays one."""
    # torch.compile cannot trace hasattr() on a symbolic int.
    return value if isinstance(value, int) or not hasattr(value, "dtype") else operator.index(value)


def window(window_size: Any) -> tuple[int, int]:
    if len(window_size) != 2:
        raise ValueError(f"window_size is {window_size}; expected (left, right)")
    left, right = window_size
    if not type(left) is type(right) is int:
        left, right = integer(left), integer(right)
    return (-1 if left < 0 else left), (-1 if right < 0 else right)


def off_if_negative(value: Any, q: Array) -> Any:
    """flash-attn reads a negative softcap or num_splits as 0. With NumPy it stays an error."""
    return 0 if isinstance(value, int | float) and value < 0 and is_torch(q) else value


def cache_lengths(
    length: Any, q: Array, k_cache: Array, k: Array | None, block_table: Array | None
) -> Array:
    """Turns one length into an array of them, after the check that an array cannot have."""
    if length is None or is_torch(length) or not isinstance(length, numbers.Integral):
        return length
    given = ("q", q), ("k_cache", k_cache), ("k", k), ("block_table", block_table)
    check_arrays("attention", [*given[:2], *(pair for pair in given[2:] if pair[1] is not None)])
    # A wrong rank is left to the extension to report.
    pages = 1 if block_table is None else sum(block_table.shape[1:2])
    room = pages * sum(k_cache.shape[1:2]) - (0 if k is None else sum(k.shape[1:2]))
    if k_cache.ndim == 4 and not 0 <= int(length) <= room:
        raise ValueError(f"cache_seqlens is {length}; expected 0 to {room}, to fit k_cache")
    lengths = empty(q, q.shape[:1], "int32")
    lengths[...] = length
    return lengths
