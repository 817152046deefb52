"""The two passes without autograd, under the names and with the arguments of flash-attn 2.8.

Libraries that split a sequence among devices, such as ring attention, call these.
"""

from typing import Any

import torch
from torch import Tensor

from flash_kernels import (
    flash_attn_func,
    flash_attn_kvpacked_func,
    flash_attn_qkvpacked_func,
    flash_attn_varlen_func,
    flash_attn_varlen_kvpacked_func,
    flash_attn_varlen_qkvpacked_func,
    flash_attn_with_kvcache,
)
from flash_kernels._attention_arguments import integer, window
from flash_kernels._attention_ops import backward_into
from flash_kernels._attention_options import Options
from flash_kernels._attention_steps import attend, checked, with_seeds

__all__ = [
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
]

Results = tuple[Tensor, Tensor, Tensor, Tensor]


def _options(
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    left: int,
    right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    **others: Any,
) -> Options:
    scores = softmax_scale, bool(causal), *window((left, right)), max(softcap, 0.0), alibi_slopes
    return Options(*scores, dropout_p=dropout_p, **others)


def _packing(bounds_q: Tensor, bounds_k: Tensor, most_q: int, most_k: int) -> dict[str, Any]:
    return {
        "cu_seqlens_q": bounds_q,
        "cu_seqlens_k": bounds_k,
        "max_seqlen_q": integer(most_q),
        "max_seqlen_k": integer(most_k),
    }


@torch.no_grad()
def _forward(q: Tensor, k: Tensor, v: Tensor, options: Options, want_weights: bool) -> Results:
    options = with_seeds(q, checked(options, {"q": q, "k": k, "v": v}))
    out, lse, matrix = attend(q, k, v, options, True, None, want_weights)
    seeds = options.dropout_seeds
    return out, lse, matrix, q.new_empty(0, dtype=torch.int32) if seeds is None else seeds


def _backward(given: tuple[Any, ...], options: Options, rng_state: Tensor | None) -> None:
    dout, q, k, v, out, lse, *gradients = given
    if options.dropout_p != 0:
        if rng_state is None:
            raise ValueError("rng_state is None; with dropout, pass that of the forward pass")
        options = options._replace(dropout_seeds=rng_state)
    inputs = {"q": q, "k": k, "v": v, "dout": dout, "out": out, "softmax_lse": lse}
    options = checked(options, inputs, **dict(zip(("dq", "dk", "dv"), gradients, strict=True)))
    backward_into(gradients, (dout, None, out, lse, q, k, v), options)


def _flash_attn_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    return_softmax: bool,
) -> Results:
    """Returns out, its log-sum-exp, the weights if they are asked for, and the rng_state."""
    scores = (
        dropout_p,
        softmax_scale,
        causal,
        window_size_left,
        window_size_right,
        softcap,
        alibi_slopes,
    )
    return _forward(q, k, v, _options(*scores), return_softmax)


def _flash_attn_varlen_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size_left: int = -1,
    window_size_right: int = -1,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    return_softmax: bool = False,
    block_table: Tensor | None = None,
    leftpad_k: Tensor | None = None,
    seqused_k: Tensor | None = None,
    zero_tensors: bool = False,
) -> Results:
    """The same for packed sequences. Rows outside them are zero, whatever `zero_tensors` is."""
    if leftpad_k is not None:
        raise NotImplementedError("leftpad_k is given; add it to cu_seqlens_k, and set seqused_k")
    scores = (
        dropout_p,
        softmax_scale,
        causal,
        window_size_left,
        window_size_right,
        softcap,
        alibi_slopes,
    )
    packing = _packing(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options = _options(*scores, **packing, block_table=block_table, seqused_k=seqused_k)
    return _forward(q, k, v, options, return_softmax)


def _flash_attn_backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    softmax_lse: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    deterministic: bool,
    rng_state: Tensor | None = None,
) -> None:
    """Writes dq, dk and dv. `out` and `softmax_lse` may be those of more keys than `k` has."""
    scores = (
        dropout_p,
        softmax_scale,
        causal,
        window_size_left,
        window_size_right,
        softcap,
        alibi_slopes,
    )
    options = _options(*scores, deterministic=bool(deterministic))
    _backward((dout, q, k, v, out, softmax_lse, dq, dk, dv), options, rng_state)


def _flash_attn_varlen_backward(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    softmax_lse: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float,
    softmax_scale: float | None,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    deterministic: bool,
    rng_state: Tensor | None = None,
    zero_tensors: bool = False,
) -> None:
    """The same for packed sequences."""
    scores = (
        dropout_p,
        softmax_scale,
        causal,
        window_size_left,
        window_size_right,
        softcap,
        alibi_slopes,
    )
    packing = _packing(cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options = _options(*scores, **packing, deterministic=bool(deterministic))
    _backward((dout, q, k, v, out, softmax_lse, dq, dk, dv), options, rng_state)
