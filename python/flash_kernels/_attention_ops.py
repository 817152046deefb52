"""The functions of `_attention_calls` on torch tensors, with autograd.

A call goes straight to the extension unless torch must see it. It is then one of the custom ops of
`_attention_library`.
"""

from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from flash_kernels import _attention_calls as calls
from flash_kernels import _attention_library as library
from flash_kernels._attention_options import Options
from flash_kernels._attention_schema import KVCACHE, PAGES, UNCACHED
from flash_kernels._merge_ops import merge_states as merge_states
from flash_kernels._torch_modes import is_transformed, is_watched, wants_gradients

Results = tuple[Tensor, Tensor]

_tensors_of, _scalars_of = attrgetter(*UNCACHED.tensors), attrgetter(*UNCACHED.scalars)


def _save(ctx: Any, q: Tensor, k: Tensor, v: Tensor, options: Options, results: Results) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*results, q, k, v, *_tensors_of(options))
    ctx.scalars = _scalars_of(options)


def _differentiate(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> list[Tensor | None]:
    """Returns the gradients of q, k, v and the sinks."""
    out, lse, q, k, v, *tensors = ctx.saved_tensors
    saved = zip(UNCACHED.tensors + UNCACHED.scalars, (*tensors, *ctx.scalars), strict=True)
    options = Options(**dict(saved))
    inputs = torch.zeros_like(out) if dout is None else dout, dlse, out, lse, q, k, v
    # The op refuses a second derivative, where a direct call would silently drop it.
    if torch.is_grad_enabled() or is_watched(inputs[0], k, v):
        op = library.backward if options.sinks is None else library.backward_with_sinks
        run = _TransformedBackward.apply if is_transformed() else _call
        gradients = run(op, *inputs, *UNCACHED.flatten(options))
    else:
        gradients = calls.backward(*inputs, options)
    dq, dk, dv, *dsinks = gradients
    return [dq, dk, dv, dsinks[0].sum_to_size(options.sinks.shape) if dsinks else None]  # type: ignore[union-attr]


def _call(op: Any, *arguments: Any) -> Any:
    return op(*arguments)


def _save_for_op(ctx: Any, inputs: tuple[Any, ...], output: Results) -> None:
    q, k, v, *flat = inputs
    _save(ctx, q, k, v, UNCACHED.gather(flat), output)


def _differentiate_op(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Any, ...]:
    *gradients, dsinks = _differentiate(ctx, dout, dlse)
    gradients += [dsinks if name == "sinks" else None for name in UNCACHED.names]
    return tuple(gradients[: len(ctx.needs_input_grad)])


library.forward.register_autograd(_differentiate_op, setup_context=_save_for_op)


class _EagerAttention(torch.autograd.Function):
    """The op `flash_kernels::forward`, for when only autograd needs to see it."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, _sinks: Any, options: Options) -> Any:
        results = calls.forward(q, k, v, options, want_lse=True)
        _save(ctx, q, k, v, options, results)
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        return *_differentiate(ctx, *cotangents), None


class _TransformedAttention(torch.autograd.Function):
    """The same op under torch.func, which does not use the gradient that an op registers."""

    generate_vmap_rule = True
    setup_context = staticmethod(_save_for_op)
    backward = staticmethod(_differentiate_op)

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return library.forward(*arguments)


class _TransformedBackward(torch.autograd.Function):
    generate_vmap_rule = True
    forward = staticmethod(_call)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        raise RuntimeError("attention has no autograd formula for a second derivative")


def _plain(out: Tensor | None) -> Tensor | None:
    """Returns `out` if the kernels may write it behind autograd's back."""
    if type(out) is not Tensor or out.requires_grad:
        return None
    torch.autograd.graph.increment_version(out)
    return out


def forward(
    q: Tensor, k: Tensor, v: Tensor, options: Options, want_lse: bool, out: Tensor | None = None
) -> Any:
    if is_watched(q, k, v):
        run = _TransformedAttention.apply if is_transformed() else library.forward
        return run(q, k, v, *UNCACHED.flatten(options))
    if wants_gradients(q, k, v, options.sinks):
        return _EagerAttention.apply(q, k, v, options.sinks, options)  # type: ignore[no-untyped-call]
    return calls.forward(q, k, v, options, want_lse, _plain(out))


def forward_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    options: Options,
    want_lse: bool,
    out: Tensor | None = None,
) -> Any:
    if not is_watched(q, k_cache, v_cache) and not wants_gradients(q, k_cache, v_cache):
        return calls.forward_kvcache(q, k_cache, v_cache, k, v, options, want_lse, _plain(out))
    paged = calls.is_paged(k_cache, options)
    attend, append_and_attend = library.PAGES_OPS if paged else library.KVCACHE_OPS
    flat = (PAGES if paged else KVCACHE).flatten(options)
    if k is None and v is None:
        return attend(q, k_cache, v_cache, *flat)
    return append_and_attend(q, k_cache, v_cache, k, v, *flat)


def weights(q: Tensor, k: Tensor, v: Tensor, options: Options) -> Any:
    flat = UNCACHED.flatten(options._replace(sinks=None))
    return library.weights(q.detach(), k.detach(), v.detach(), *flat)
