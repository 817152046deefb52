"""The shortest way from an eager call on torch tensors to its kernel.

Python checks nothing here, and leaves that to the extension. A function returns None, having run
nothing, if the call needs more: autograd, tracing, a copy, padding or an error message.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from flash_kernels._attention_calls import allocate_out, is_paged
from flash_kernels._attention_options import Options
from flash_kernels._extensions import extension
from flash_kernels._torch_modes import is_watched


def _new_output(q: Tensor, k: Tensor, v: Tensor) -> Any:
    if is_watched(q, k, v):
        return None
    if (q.requires_grad or k.requires_grad or v.requires_grad) and torch.is_grad_enabled():
        return None
    if k.shape == v.shape and q.itemsize == 2:
        return torch.empty_like(q, memory_format=torch.contiguous_format)
    return allocate_out(q, v)


def try_forward(q: Tensor, k: Tensor, v: Tensor, options: Sequence[Any]) -> Any:
    """`options` are the first fields of `Options`, or all of them."""
    out = _new_output(q, k, v)
    if out is None or k.itemsize == 1:  # 8-bit keys go to the other module.
        return None
    return out if extension("_attention").try_forward(q, k, v, out, None, *options) else None


def try_forward_kvcache(
    q: Tensor, k_cache: Tensor, v_cache: Tensor, k: Any, v: Any, options: Options
) -> Any:
    out = _new_output(q, k_cache, v_cache)
    if out is None:
        return None
    module = extension("_paged" if is_paged(k_cache, options) else "_attention")
    ran = module.try_forward_kvcache(q, k_cache, v_cache, out, None, k, v, *options)
    return out if ran else None
