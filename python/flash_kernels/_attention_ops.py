"""The functions of `_attention_calls` on torch tensors, with autograd.

A call goes straight to the extension unless torch must see it. It is then one of the custom ops of
`_attention_library`.
"""

from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import increment_version
from torch.compiler import is_dynamo_compiling

from flash_kernels import _attention_calls as calls
from flash_kernels import _attention_library as library
from flash_kernels._arrays import has_aligned_rows
from flash_kernels._attention_options import ARRAYS, Options, arrays_of
from flash_kernels._attention_schema import KVCACHE, PAGES, UNCACHED
from flash_kernels._merge_ops import merge_states as merge_states
from flash_kernels._runtime.torch_library import run_op
from flash_kernels._runtime.torch_tensors import (
    AUTOGRAD,
    DISPATCHER,
    has_gradient_transform,
    way_of,
)

Results = tuple[Tensor, Tensor]

_tensors_of, _scalars_of = attrgetter(*UNCACHED.tensors), attrgetter(*UNCACHED.scalars)
_floats_of = attrgetter("sinks", "alibi_slopes", "q_descale", "k_descale", "v_descale")


def _save(ctx: Any, q: Tensor, k: Tensor, v: Tensor, options: Options, results: Results) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*results, q, k, v, *_tensors_of(options))
    ctx.scalars = _scalars_of(options)


def _differentiate(
    ctx: Any, dout: Tensor | None, dlse: Tensor | None, slope_gradient: bool
) -> list[Tensor | None]:
    """Returns the gradients of q, k, v, the sinks and the slopes."""
    out, lse, q, k, v, *tensors = ctx.saved_tensors
    saved = zip(UNCACHED.tensors + UNCACHED.scalars, (*tensors, *ctx.scalars), strict=True)
    options = Options(**dict(saved))._replace(slope_gradient=slope_gradient)
    inputs = torch.zeros_like(out) if dout is None else dout, dlse, out, lse, q, k, v
    # The op refuses a second derivative, where a direct call would silently drop it.
    if way_of(*inputs, *tensors):
        run = _TransformedBackward.apply if has_gradient_transform() else _call
        gradients = run(library.backward, *inputs, *UNCACHED.flatten(options))
    else:
        gradients = calls.backward(*inputs, options)
    *dqkv, dsinks, dslopes = gradients
    by_head = (dsinks, options.sinks), (dslopes, options.alibi_slopes if slope_gradient else None)
    return [*dqkv, *(None if x is None else dx.sum_to_size(x.shape) for dx, x in by_head)]


def _call(op: Any, *arguments: Any) -> Any:
    return op(*arguments)


def _save_for_op(ctx: Any, inputs: tuple[Any, ...], output: Results) -> None:
    q, k, v, *flat = inputs
    _save(ctx, q, k, v, UNCACHED.gather(flat), output)


def _differentiate_op(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Any, ...]:
    needed = dict(zip(UNCACHED.names, ctx.needs_input_grad[3:], strict=False))
    *gradients, dsinks, dslopes = _differentiate(ctx, dout, dlse, needed.get("alibi_slopes", False))
    gradients += map({"sinks": dsinks, "alibi_slopes": dslopes}.get, UNCACHED.names)
    return tuple(gradients[: len(ctx.needs_input_grad)])


library.forward.register_autograd(_differentiate_op, setup_context=_save_for_op)


class _EagerAttention(torch.autograd.Function):
    """The op `flash_kernels::forward`, for when only autograd needs to see it."""

    @staticmethod
    def forward(ctx: Any, options: Options, q: Tensor, k: Tensor, v: Tensor, *_: Any) -> Any:
        results = calls.forward(q, k, v, options, want_lse=True)
        _save(ctx, q, k, v, options, results)
        return results

    @staticmethod
    def backward(ctx: Any, dout: Any, dlse: Any) -> Any:
        # The descales come last. The backward pass refuses them.
        return None, *_differentiate(ctx, dout, dlse, ctx.needs_input_grad[5]), None, None, None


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
    if out is None or way_of(out):
        return None
    increment_version(out)
    return out


def _dispatch(op: Any, tensors: dict[str, Any], options: Options, flat: list[Any]) -> Any:
    every = tensors | {name: getattr(options, name) for name in ARRAYS}
    given = [(name, tensor) for name, tensor in every.items() if tensor is not None]
    return run_op("attention", op, given, *tensors.values(), *flat)


def forward(
    q: Tensor, k: Tensor, v: Tensor, options: Options, want_lse: bool, out: Tensor | None = None
) -> Any:
    way = DISPATCHER if is_dynamo_compiling() else way_of(q, k, v, *arrays_of(options))
    if way == DISPATCHER:
        op = _TransformedAttention.apply if has_gradient_transform() else library.forward
        return _dispatch(op, {"q": q, "k": k, "v": v}, options, UNCACHED.flatten(options))
    if way == AUTOGRAD:
        return _EagerAttention.apply(options, q, k, v, *_floats_of(options))  # type: ignore[no-untyped-call]
    return calls.forward(q, k, v, options, want_lse, _plain(out))


def backward_into(targets: list[Any], inputs: tuple[Any, ...], options: Options) -> None:
    """`targets` are dq, dk and dv, or None. `inputs` are the first arguments of the pass."""
    with torch.no_grad():
        is_plain = not way_of(*targets, *inputs, *arrays_of(options))
        if is_plain and all(x is not None and has_aligned_rows(x) for x in targets):
            increment_version(targets)
            calls.backward(*inputs, options, [*targets, None, None])  # type: ignore[call-arg]
            return
        gradients = library.backward(*inputs, *UNCACHED.flatten(options))
        for name, target, gradient in zip(("dq", "dk", "dv"), targets, gradients, strict=False):
            if target is None:
                continue
            if target.shape != gradient.shape:
                shapes = tuple(target.shape), tuple(gradient.shape)
                raise ValueError(f"{name} has shape {shapes[0]}; expected {shapes[1]}")
            target.copy_(gradient)


def check_appendable(**caches: Tensor) -> None:
    for name, cache in caches.items():
        if cache.requires_grad and torch.is_grad_enabled():
            raise RuntimeError(
                f"{name} requires grad, but appending changes it and has no gradient; call this "
                "under torch.no_grad()"
            )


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
    if not is_dynamo_compiling() and not way_of(q, k_cache, v_cache, k, v, *arrays_of(options)):
        if k is not None:
            increment_version((k_cache, v_cache))
        return calls.forward_kvcache(q, k_cache, v_cache, k, v, options, want_lse, _plain(out))
    paged = calls.is_paged(k_cache, options)
    attend, append_and_attend = library.PAGES_OPS if paged else library.KVCACHE_OPS
    flat = (PAGES if paged else KVCACHE).flatten(options)
    tensors = {"q": q, "k_cache": k_cache, "v_cache": v_cache}
    if k is None and v is None:
        return _dispatch(attend, tensors, options, flat)
    return _dispatch(append_and_attend, {**tensors, "k": k, "v": v}, options, flat)


def weights(q: Tensor, k: Tensor, v: Tensor, options: Options) -> Any:
    with torch.no_grad():
        return library.weights(q, k, v, *UNCACHED.flatten(options._replace(sinks=None)))
