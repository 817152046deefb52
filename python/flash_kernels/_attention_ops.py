"""The attention calls as torch custom ops, with fake implementations and autograd.

`forward` and `forward_kvcache` stand in for the functions of those names in `_attention_calls`.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from flash_kernels import _attention_calls as calls
from flash_kernels._attention_options import Options
from flash_kernels._attention_schema import KVCACHE, PAGES, UNCACHED, OpOptions

Results = tuple[Tensor, Tensor]
Gradients = tuple[Tensor, Tensor, Tensor]


@torch.library.custom_op(
    "flash_kernels::forward",
    mutates_args=(),
    schema=f"(Tensor q, Tensor k, Tensor v, {UNCACHED.schema}) -> (Tensor, Tensor)",
)
def _forward_op(q: Tensor, k: Tensor, v: Tensor, *flat: Any) -> Results:
    return calls.forward(q, k, v, UNCACHED.gather(flat), want_lse=True)


@torch.library.custom_op(
    "flash_kernels::backward",
    mutates_args=(),
    schema="(Tensor dout, Tensor? dlse, Tensor out, Tensor lse, Tensor q, Tensor k, Tensor v, "
    f"{UNCACHED.schema}) -> (Tensor, Tensor, Tensor)",
)
def _backward_op(
    dout: Tensor,
    dlse: Tensor | None,
    out: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *flat: Any,
) -> Gradients:
    return calls.backward(_readable(dout), dlse, out, lse, q, k, v, UNCACHED.gather(flat))


def _readable(dout: Tensor) -> Tensor:
    # Autograd chooses the layout of dout, so a layout that the kernels cannot read is no error.
    # An expanded one is copied too, or the Hopper back end would decline it.
    *outer, last = dout.stride()
    if last != 1 or any(stride % 8 or not stride for stride in outer) or dout.data_ptr() % 16:
        return dout.clone(memory_format=torch.contiguous_format)
    return dout


def _fake_results(q: Tensor, *_: Any) -> Results:
    return calls.allocate_results(q, want_lse=True)


def _fake_gradients(
    dout: Tensor, dlse: Tensor | None, out: Tensor, lse: Tensor, *inputs: Any
) -> Gradients:
    return calls.allocate_gradients(*inputs[:3])


def _wants_gradients(q: Tensor, k: Tensor, v: Tensor) -> bool:
    return torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad)


def _is_watched(q: Tensor, k: Tensor, v: Tensor) -> bool:
    """Whether torch must see the call as an op, which costs more host time than a launch."""
    return (
        torch.compiler.is_compiling()
        or not (type(q) is type(k) is type(v) is Tensor)
        or q.is_meta
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


_tensors_of, _scalars_of = attrgetter(*UNCACHED.tensors), attrgetter(*UNCACHED.scalars)


def _save(ctx: Any, q: Tensor, k: Tensor, v: Tensor, options: Options, results: Results) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*results, q, k, v, *_tensors_of(options))
    ctx.scalars = _scalars_of(options)


def _save_for_op(ctx: Any, inputs: tuple[Any, ...], output: Results) -> None:
    q, k, v, *flat = inputs
    _save(ctx, q, k, v, UNCACHED.gather(flat), output)


def _differentiate(ctx: Any, dout: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
    out, lse, q, k, v, *tensors = ctx.saved_tensors
    saved = zip(UNCACHED.tensors + UNCACHED.scalars, (*tensors, *ctx.scalars), strict=True)
    options = Options(**dict(saved))
    if dout is None:
        dout = torch.zeros_like(out)
    # The op refuses a second derivative, where a direct call would silently drop it.
    if torch.is_grad_enabled() or _is_watched(dout, k, v):
        gradients = _backward_op(dout, dlse, out, lse, q, k, v, *UNCACHED.flatten(options))
    else:
        gradients = calls.backward(_readable(dout), dlse, out, lse, q, k, v, options)
    return (*gradients, *[None] * (len(ctx.needs_input_grad) - len(gradients)))


class _EagerAttention(torch.autograd.Function):
    """The op `flash_kernels::forward`, for when only autograd needs to see it."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, options: Options) -> Results:
        results = calls.forward(q, k, v, options, want_lse=True)
        _save(ctx, q, k, v, options, results)
        return results

    backward = staticmethod(_differentiate)


_forward_op.register_fake(_fake_results)
_backward_op.register_fake(_fake_gradients)
_forward_op.register_autograd(_differentiate, setup_context=_save_for_op)


def forward(q: Tensor, k: Tensor, v: Tensor, options: Options, want_lse: bool) -> Any:
    if _is_watched(q, k, v):
        return _forward_op(q, k, v, *UNCACHED.flatten(options))
    if _wants_gradients(q, k, v):
        return _EagerAttention.apply(q, k, v, options)  # type: ignore[no-untyped-call]
    if not want_lse and q.is_contiguous() and k.is_contiguous() and v.is_contiguous():
        return calls.forward_into(torch.empty_like(q), None, q, k, v, options)
    return calls.forward(q, k, v, options, want_lse)


def _cache_ops(name: str, takes: OpOptions) -> Callable[..., Any]:
    """Registers two ops, since only one that appends changes its arguments."""

    @torch.library.custom_op(
        f"flash_kernels::attend_{name}",
        mutates_args=(),
        schema=f"(Tensor q, Tensor k_cache, Tensor v_cache, {takes.schema}) -> (Tensor, Tensor)",
    )
    def attend(q: Tensor, k_cache: Tensor, v_cache: Tensor, *flat: Any) -> Results:
        return calls.forward_kvcache(q, k_cache, v_cache, None, None, takes.gather(flat), True)

    @torch.library.custom_op(
        f"flash_kernels::append_and_attend_{name}",
        mutates_args=("k_cache", "v_cache"),
        schema="(Tensor q, Tensor(a!) k_cache, Tensor(b!) v_cache, Tensor? k, Tensor? v, "
        f"{takes.schema}) -> (Tensor, Tensor)",
    )
    def append_and_attend(
        q: Tensor, k_cache: Tensor, v_cache: Tensor, k: Tensor | None, v: Tensor | None, *flat: Any
    ) -> Results:
        return calls.forward_kvcache(q, k_cache, v_cache, k, v, takes.gather(flat), True)

    attend.register_fake(_fake_results)
    append_and_attend.register_fake(_fake_results)

    def run(
        q: Tensor,
        k_cache: Tensor,
        v_cache: Tensor,
        k: Tensor | None,
        v: Tensor | None,
        options: Options,
    ) -> Any:
        if k is None and v is None:
            return attend(q, k_cache, v_cache, *takes.flatten(options))
        return append_and_attend(q, k_cache, v_cache, k, v, *takes.flatten(options))

    return run


_kvcache_op, _pages_op = _cache_ops("kvcache", KVCACHE), _cache_ops("pages", PAGES)


def forward_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    options: Options,
    want_lse: bool,
) -> Any:
    if _is_watched(q, k_cache, v_cache) or _wants_gradients(q, k_cache, v_cache):
        op = _kvcache_op if options.block_table is None else _pages_op
        return op(q, k_cache, v_cache, k, v, options)
    return calls.forward_kvcache(q, k_cache, v_cache, k, v, options, want_lse)
