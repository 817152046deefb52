"""`merge_attention_states` on torch tensors: a custom op with a gradient and a rule for vmap."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from flash_kernels import _attention_calls as calls
from flash_kernels._runtime.torch_library import define, run_op
from flash_kernels._runtime.torch_tensors import has_gradient_transform, way_of


def _fake(out_a: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    return calls.allocate_out(out_a, out_a), calls.allocate_lse(out_a)


_NAMES = "out_a", "lse_a", "out_b", "lse_b"
_SCHEMA = f"({', '.join(f'Tensor {name}' for name in _NAMES)}) -> (Tensor, Tensor)"
_op = define(
    "flash_kernels", "merge_states", _SCHEMA, calls.merge_states, _fake, Path(__file__).parent
)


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


_op.register_vmap(_map)
_op.register_autograd(_Merge.backward, setup_context=_Merge.setup_context)


def merge_states(out_a: Tensor, lse_a: Tensor, out_b: Tensor, lse_b: Tensor) -> Any:
    states = out_a, lse_a, out_b, lse_b
    if way_of(*states):
        merge = _Merge.apply if has_gradient_transform() else _op
        return run_op(
            "merge_attention_states", merge, list(zip(_NAMES, states, strict=True)), *states
        )
    return calls.merge_states(*states)
