"""`merge_attention_states` on torch tensors: a custom op with a gradient and a rule for vmap."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from flash_kernels import _attention_calls as calls
from flash_kernels._torch_modes import is_transformed, is_watched, wants_gradients


@torch.library.custom_op("flash_kernels::merge_states", mutates_args=())
def _op(out_a: Tensor, lse_a: Tensor, out_b: Tensor, lse_b: Tensor) -> tuple[Tensor, Tensor]:
    return calls.merge_states(out_a, lse_a, out_b, lse_b)


def _fake(out_a: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    return calls.allocate_out(out_a, out_a), calls.allocate_lse(out_a)


def _map(info: Any, in_dims: Sequence[int | None], *states: Tensor) -> Any:
    stacked = [
        x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
        for x, dim in zip(states, in_dims, strict=True)
    ]
    # The samples of packed states are a batch as they stand.
    if stacked[0].ndim == 4:
        return _op(*stacked), (0, 0)
    results = _op(*(x.flatten(0, 1) for x in stacked))
    return tuple(x.unflatten(0, (info.batch_size, -1)) for x in results), (0, 0)


class _Merge(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*states: Tensor) -> Any:
        return _op(*states)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*inputs, output[1])

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> Any:
        dout, dlse = cotangents
        out_a, lse_a, out_b, lse_b, lse = ctx.saved_tensors

        def weigh(out: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
            """A state's share of each row, and the gradient of that share."""
            share = torch.where(own.isinf(), 0, (own - lse).exp())
            dot = (dout.float() * out).sum(-1).transpose(-1, -2)
            return share, torch.where(share == 0, 0, dot)

        states = weigh(out_a, lse_a), weigh(out_b, lse_b)
        mean = sum(share * dot for share, dot in states)
        gradients = []
        for share, dot in states:
            dstate = (share.transpose(-1, -2)[..., None] * dout).to(dout.dtype)
            gradients += [dstate, share * (dot - mean + dlse)]
        return tuple(gradients)


_op.register_fake(_fake)
_op.register_vmap(_map)
_op.register_autograd(_Merge.backward, setup_context=_Merge.setup_context)


def merge_states(out_a: Tensor, lse_a: Tensor, out_b: Tensor, lse_b: Tensor) -> Any:
    states = out_a, lse_a, out_b, lse_b
    if is_watched(out_a, lse_a, out_b) or wants_gradients(*states):
        merge: Any = _Merge.apply if is_transformed() else _op
        return merge(*states)
    return calls.merge_states(*states)
