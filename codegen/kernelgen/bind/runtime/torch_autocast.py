"""The casts that torch's autocast makes before an op."""

from typing import Any

import torch

from .dtypes import DLPACK
from .op import Op

# Autocast leaves every other dtype alone.
_DTYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16, "float32": torch.float32}


def _dtype_for(op: Op, variable: str, arguments: tuple[Any, ...], device: str) -> Any:
    """What tensors with this dtype in the schema are cast to, or None."""
    for each, value in zip(op.parameters, arguments, strict=True):
        if each.kind == "DType" and each.name == variable:
            return _DTYPES.get(value)
    if variable in DLPACK:
        return _DTYPES.get(variable)
    own = [i for i in op.tensors if op.parameters[i].dtype == variable]
    dtypes = {i: arguments[i].dtype for i in own if isinstance(arguments[i], torch.Tensor)}
    if any(dtype not in _DTYPES.values() for dtype in dtypes.values()):
        return None
    for i in op.mutated:
        if i in dtypes:
            return dtypes[i]
    if op.autocast == "lower":
        return torch.get_autocast_dtype(device)
    if op.autocast == "fp32" or len(set(dtypes.values())) > 1:
        return torch.float32
    return None


def autocast(op: Op, *arguments: Any) -> Any:
    first = arguments[op.first]
    if not isinstance(first, torch.Tensor) or first.device.type not in ("cpu", "cuda"):
        return arguments
    if not torch.is_autocast_enabled(first.device.type):
        return arguments
    cast = list(arguments)
    for i in op.tensors:
        each, tensor = op.parameters[i], arguments[i]
        if (
            isinstance(tensor, torch.Tensor)
            and tensor.dtype in _DTYPES.values()
            and not each.mutable
        ):
            dtype = _dtype_for(op, each.dtype or "", arguments, first.device.type)
            cast[i] = tensor if dtype is None else tensor.to(dtype)
    return cast
