"""The few operations that differ between torch tensors and NumPy arrays.

Neither library is imported until one of its arrays arrives.
"""

from collections.abc import Sequence
from typing import Any

Array = Any
"""A torch tensor or a NumPy array."""


def is_torch(array: Array) -> bool:
    # torch.compile cannot trace hasattr() on a symbolic int.
    return not isinstance(array, int) and hasattr(array, "requires_grad")


def check_array(name: str, array: Array) -> None:
    if not hasattr(array, "requires_grad") and not hasattr(array, "__array_interface__"):
        raise TypeError(
            f"{name} is a {type(array).__name__}; expected a torch tensor or a NumPy array"
        )


def empty(like: Array, shape: Sequence[int], dtype: str | None = None) -> Array:
    """Returns a contiguous array on the device of `like`, by default with its dtype too."""
    if is_torch(like):
        if dtype is None:
            return like.new_empty(shape)
        import torch

        return like.new_empty(shape, dtype=getattr(torch, dtype))
    import numpy

    return numpy.empty(shape, dtype or like.dtype)


def empty_like(array: Array) -> Array:
    # torch parses separate sizes faster than a torch.Size.
    return (
        array.new_empty(*array.shape)
        if is_torch(array) and array.ndim
        else empty(array, array.shape)
    )


def with_dense_rows(array: Array) -> Array:
    """Returns the array, or a copy of it if its last stride is not 1."""
    if array is None:
        return None
    if is_torch(array):
        return array if array.is_contiguous() or array.stride(-1) == 1 else array.contiguous()
    if array.ndim == 0:
        return array
    # NumPy does not export a read-only array through the DLPack version that the binding asks for.
    return array if array.strides[-1] == array.itemsize and array.flags.writeable else array.copy()
