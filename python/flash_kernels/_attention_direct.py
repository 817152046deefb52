"""The shortest way from an eager call on torch tensors to its kernel.

A function returns None, having run nothing, if the call needs more: autograd, the dispatcher, a
copy, padding or an error message.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from flash_kernels._attention_calls import allocate_out, is_paged
from flash_kernels._attention_options import Options, arrays_of
from flash_kernels._extensions import extension
from flash_kernels._runtime.torch_tensors import way_of


def _new_output(q: Tensor, k: Tensor, v: Tensor) -> Any:
    if k.shape == v.shape and q.itemsize == 2:
        return torch.empty_like(q) if q.is_contiguous() else q.new_empty(size=q.shape)
    return allocate_out(q, v)


def try_forward(q: Tensor, k: Any, v: Any, options: Sequence[Any], arrays: Sequence[Any]) -> Any:
    """`options` are the first fields of `Options`, and `arrays` are those that can be tensors."""
    # 8-bit keys go to the other module.
    if way_of(q, k, v, *arrays) or k is None or v is None or k.itemsize == 1:
        return None
    out = _new_output(q, k, v)
    return out if extension("_attention").try_forward(q, k, v, out, None, *options) else None


def try_forward_kvcache(
    q: Tensor, k_cache: Any, v_cache: Any, k: Any, v: Any, options: Options
) -> Any:
    if way_of(q, k_cache, v_cache, k, v, *arrays_of(options)) or k_cache is None or v_cache is None:
        return None
    out = _new_output(q, k_cache, v_cache)
    module = extension("_paged" if is_paged(k_cache, options) else "_attention")
    if not module.try_forward_kvcache(q, k_cache, v_cache, out, None, k, v, *options):
        return None
    if k is not None:
        increment_version((k_cache, v_cache))
    return out
