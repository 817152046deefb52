"""What a NumPy array may be besides its memory."""

import sys
from typing import Any


def is_numpy(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def check_array(name: str, array: Any) -> None:
    """Refuses a subclass that means more than its elements, such as one with a mask or a unit."""
    numpy = sys.modules["numpy"]
    if type(array) not in (numpy.ndarray, numpy.memmap, numpy.matrix, numpy.recarray):
        raise TypeError(
            f"{name} is a {type(array).__name__}; expected a plain NumPy array. "
            f"numpy.asarray({name}) gives its elements alone"
        )


def shareable(name: str, array: Any, writer: str | None = None) -> Any:
    """The array or a copy, which DLPack can pass. `writer` is the function that writes it."""
    # The version of DLPack that apache-tvm-ffi asks for cannot pass a read-only array.
    if not array.flags.writeable:
        if writer:
            raise ValueError(f"{name} is read-only, but {writer} writes it") from None
        array = array.copy()
    try:
        array.__dlpack__()
    except BufferError as error:
        layout = f"dtype {array.dtype} and strides {array.strides}"
        raise ValueError(f"{name} has {layout}: {error}") from None
    return array
