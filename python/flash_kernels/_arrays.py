"""The few operations that differ between torch tensors and NumPy arrays.

Neither library is imported until one of its arrays arrives.
"""

import math
from collections.abc import Sequence
from typing import Any

from flash_kernels._runtime.numpy_arrays import check_array, is_numpy

Array = Any
"""A torch tensor or a NumPy array."""


def is_torch(array: Array) -> bool:
    # torch.compile cannot trace hasattr() on a symbolic int.
    return not isinstance(array, int) and hasattr(array, "requires_grad")


def check_arrays(function: str, arrays: Sequence[tuple[str, Array]]) -> None:
    """All are of the kind of the first, and have no state that the kernels would miss."""
    first, like = arrays[0]
    for name, array in arrays:
        if not (is_torch(array) if is_torch(like) else is_numpy(array)):
            kind = "torch tensor" if is_torch(like) else "NumPy array"
            expected = (
                "torch tensor or a NumPy array" if name == first else f"{kind}, as {first} is"
            )
            raise TypeError(f"{name} is a {type(array).__name__}; expected a {expected}")
        if not is_torch(array):
            check_array(name, array)
            if not array.dtype.isnative:
                raise ValueError(
                    f"{name} has dtype {array.dtype}; expected this machine's byte order"
                )
    if is_torch(like):
        from flash_kernels._runtime.torch_tensors import check_tensors

        check_tensors(function, arrays)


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
    return with_width(array, array.shape[-1]) if array.ndim else empty(array, ())


def with_width(like: Array, columns: int, dtype: str | None = None) -> Array:
    """Returns an empty array that has the shape of `like` but for its last dimension."""
    if dtype is None and is_torch(like):
        # torch parses separate sizes faster than a tuple.
        return like.new_empty(*like.shape[:-1], columns)
    return empty(like, (*like.shape[:-1], columns), dtype)


def zeros(like: Array, shape: Sequence[int]) -> Array:
    array = empty(like, shape)
    array[...] = 0
    return array


def padded(array: Array, multiple: int) -> Array:
    """Returns the array, with zeros after its columns up to a multiple of `multiple`."""
    columns = array.shape[-1]
    if columns % multiple == 0:
        return array
    extra = zeros(array, (*array.shape[:-1], -columns % multiple))
    if is_torch(array):
        import torch

        return torch.cat([array, extra], -1)
    import numpy

    return numpy.concatenate([array, extra], -1)


def random_int32(like: Array, shape: Sequence[int]) -> Array:
    """Draws from the default generator of the library and the device of `like`."""
    low, high = -(2**31), 2**31 - 1
    if is_torch(like):
        import torch

        return torch.randint(low, high, shape, dtype=torch.int32, device=like.device)
    import numpy

    return numpy.random.randint(low, high, shape, numpy.int32)


def may_share_memory(a: Array, b: Array) -> bool:
    if b is None:
        return False
    if is_torch(a):
        one, other = a.untyped_storage(), b.untyped_storage()
        return bool(-one.nbytes() < one.data_ptr() - other.data_ptr() < other.nbytes())
    import numpy

    return bool(numpy.may_share_memory(a, b))


def has_aligned_rows(array: Array) -> bool:
    """Whether the last stride is 1, and every row starts on a multiple of 16 bytes."""
    if array.ndim == 0:
        return True
    if is_torch(array):
        strides = array.stride()
        steps = math.gcd(*strides[:-1]) * array.itemsize
        return bool(strides[-1] == 1 and (steps | array.data_ptr()) % 16 == 0)
    *outer, last = array.strides
    aligned = (math.gcd(*outer) | array.ctypes.data) % 16 == 0
    return bool(last == array.itemsize and aligned and array.flags.writeable)


def with_aligned_rows(array: Array) -> Array:
    """Returns the array, or a copy of it if the kernels cannot read its rows."""
    if array is None or has_aligned_rows(array):
        return array
    copy = empty_like(array)
    copy[...] = array
    return copy


def with_dense_rows(array: Array) -> Array:
    """Returns the array, or a copy of it if its last stride is not 1."""
    if array is None:
        return None
    if is_torch(array):
        return array if array.is_contiguous() or array.stride(-1) == 1 else array.contiguous()
    if array.ndim == 0:
        return array
    # NumPy does not export a read-only array through the DLPack version that the binding asks for.
    return array if array.strides[-1] == array.itemsize and array.flags.behaved else array.copy()
