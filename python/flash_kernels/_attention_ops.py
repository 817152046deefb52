"""The attention calls as torch custom ops, with fake implementations and autograd.

The three `forward` functions stand in for those of the same names in `_attention_calls`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flash_kernels import _attention_calls as calls

_SCORE_OPTIONS = (
    "float? softmax_scale, bool causal, SymInt window_left, SymInt window_right, float softcap, "
    "Tensor? alibi_slopes"
)
_PACKING = "Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, SymInt max_seqlen_q, SymInt max_seqlen_k"
_OPTIONS = f"{_SCORE_OPTIONS}, {_PACKING}, bool deterministic"
_PAGE_OPTIONS = (
    f"{_SCORE_OPTIONS}, {_PACKING}, Tensor? cache_seqlens, SymInt num_splits, Tensor block_table, "
    "Tensor? k_descale, Tensor? v_descale"
)
_CACHE_OPTIONS = (
    f"{_SCORE_OPTIONS}, Tensor? cache_seqlens, Tensor? cache_batch_idx, Tensor? cache_leftpad, "
    "SymInt num_splits"
)


def _forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    return calls.forward(*arguments, want_lse=True)


def _backward(dout: Tensor, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    # Autograd chooses the layout of dout, so a layout that the kernels cannot read is no error.
    # An expanded one is copied too, or the Hopper back end would decline it.
    *outer, last = dout.stride()
    if last != 1 or any(stride % 8 or not stride for stride in outer) or dout.data_ptr() % 16:
        dout = dout.clone(memory_format=torch.contiguous_format)
    return calls.backward(dout, *arguments)


_forward_op = torch.library.custom_op(
    "flash_kernels::forward",
    _forward,
    mutates_args=(),
    schema=f"(Tensor q, Tensor k, Tensor v, {_OPTIONS}) -> (Tensor, Tensor)",
)
_backward_op = torch.library.custom_op(
    "flash_kernels::backward",
    _backward,
    mutates_args=(),
    schema="(Tensor dout, Tensor? dlse, Tensor out, Tensor lse, Tensor q, Tensor k, Tensor v, "
    f"{_OPTIONS}) -> (Tensor, Tensor, Tensor)",
)


def _fake_results(q: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return calls.allocate_results(q, want_lse=True)


def _fake_gradients(
    dout: Tensor, dlse: Tensor | None, out: Tensor, lse: Tensor, *inputs: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return calls.allocate_gradients(*inputs[:3])


def _wants_gradients(q: Tensor, k: Tensor, v: Tensor) -> bool:
    return bool(torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad))


def _is_watched(q: Tensor, k: Tensor, v: Tensor) -> bool:
    """Whether torch must see the call as an op, which costs more host time than a launch."""
    return bool(
        torch.compiler.is_compiling()
        or not (type(q) is type(k) is type(v) is Tensor)
        or q.is_meta
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    q, k, v, *scores, slopes, cu_seqlens_q, cu_seqlens_k, max_q, max_k, deterministic = inputs
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output, q, k, v, slopes, cu_seqlens_q, cu_seqlens_k)
    ctx.scalars = scores, (max_q, max_k, deterministic)


def _differentiate(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
    out, lse, q, k, v, *tensors = ctx.saved_tensors
    before, after = ctx.scalars
    options = *before, *tensors, *after
    if dout is None:
        dout = torch.zeros_like(out)
    # The op refuses a second derivative, where a direct call would silently drop it.
    run = _backward_op if torch.is_grad_enabled() or _is_watched(dout, k, v) else _backward
    return (*run(dout, dlse, out, lse, q, k, v, *options), *[None] * len(options))


class _EagerAttention(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """The op `flash_kernels::forward`, for when only autograd needs to see it."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        results = _forward(*inputs)
        _save(ctx, inputs, results)
        return results

    backward = staticmethod(_differentiate)


_forward_op.register_fake(_fake_results)
_backward_op.register_fake(_fake_gradients)
_forward_op.register_autograd(_differentiate, setup_context=_save)


def forward(q: Tensor, k: Tensor, v: Tensor, *options: Any, want_lse: bool) -> Any:
    if _is_watched(q, k, v):
        return _forward_op(q, k, v, *options)
    if _wants_gradients(q, k, v):
        return _EagerAttention.apply(q, k, v, *options)
    if not want_lse and q.is_contiguous() and k.is_contiguous() and v.is_contiguous():
        return calls.forward_into(torch.empty_like(q), None, q, k, v, options)
    return calls.forward(q, k, v, *options, want_lse=want_lse)


def _cache_forward(name: str, call: Callable[..., Any], schema: str) -> Callable[..., Any]:
    """Registers `call` as two ops, since only one that appends changes its arguments."""

    def attend(q: Tensor, k_cache: Tensor, v_cache: Tensor, *options: Any) -> Any:
        return call(q, k_cache, v_cache, None, None, *options, want_lse=True)

    def append_and_attend(*arguments: Any) -> Any:
        return call(*arguments, want_lse=True)

    attend_op = torch.library.custom_op(
        f"flash_kernels::attend_{name}",
        attend,
        mutates_args=(),
        schema=f"(Tensor q, Tensor k_cache, Tensor v_cache, {schema}) -> (Tensor, Tensor)",
    )
    append_op = torch.library.custom_op(
        f"flash_kernels::append_and_attend_{name}",
        append_and_attend,
        mutates_args=("k_cache", "v_cache"),
        schema="(Tensor q, Tensor(a!) k_cache, Tensor(b!) v_cache, Tensor? k, Tensor? v, "
        f"{schema}) -> (Tensor, Tensor)",
    )
    attend_op.register_fake(_fake_results)
    append_op.register_fake(_fake_results)

    def run(
        q: Tensor,
        k_cache: Tensor,
        v_cache: Tensor,
        k: Tensor | None,
        v: Tensor | None,
        *options: Any,
        want_lse: bool,
    ) -> Any:
        if not (_is_watched(q, k_cache, v_cache) or _wants_gradients(q, k_cache, v_cache)):
            return call(q, k_cache, v_cache, k, v, *options, want_lse=want_lse)
        if k is None and v is None:
            return attend_op(q, k_cache, v_cache, *options)
        return append_op(q, k_cache, v_cache, k, v, *options)

    return run


forward_kvcache = _cache_forward("kvcache", calls.forward_kvcache, _CACHE_OPTIONS)
forward_paged = _cache_forward("pages", calls.forward_paged, _PAGE_OPTIONS)
