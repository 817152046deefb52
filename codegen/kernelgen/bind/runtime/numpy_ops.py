"""Ops on NumPy arrays."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .op import Op


def _empty(like: Any, shape: Sequence[int], dtype: str | None) -> Any:
    return sys.modules["numpy"].empty(shape, dtype or like.dtype)


def _shareable(op: "Op", index: int, array: Any) -> Any:
    """The version of DLPack that apache-tvm-ffi asks for cannot pass a read-only array."""
    parameter = op.parameters[index]
    if parameter.kind != "tensor" or array is None:
        return array
    if not array.flags.writeable:
        if parameter.mutable:
            raise ValueError(f"{parameter.name} is read-only, but {op.name} writes it") from None
        array = array.copy()
    try:
        array.__dlpack__()
    except BufferError as error:
        raise ValueError(f"{parameter.name} has dtype {array.dtype}: {error}") from None
    return array


def call(op: "Op", arguments: Sequence[Any]) -> Any:
    array_type = getattr(sys.modules.get("numpy"), "ndarray", ())
    op.expect_tensors(arguments, array_type, "NumPy array")
    results = op.new_results(_empty, arguments)
    try:
        op.run(*[arguments[i] for i in op.order], *results)
    except BufferError:
        op.run(*[_shareable(op, i, arguments[i]) for i in op.order], *results)
    return op.pack(results)
