"""Hands an op's tensors to its backward pass, and that pass's results to torch's autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .op import Op


def readable(tensor: Tensor, strides: Sequence[int] | None = None) -> Tensor:
    """The tensor or a copy, with no gaps, and by default contiguous.

    Autograd and vmap choose the layouts that this is for, so a strange one is no error.
    """
    if strides is None:
        if tensor.is_contiguous() and tensor.storage_offset() == 0:
            return tensor
        return tensor.clone(memory_format=torch.contiguous_format)
    if tensor.stride() == strides and tensor.storage_offset() == 0:
        return tensor
    order = sorted(range(len(strides)), key=strides.__getitem__, reverse=True)
    return readable(tensor.permute(order)).permute([order.index(d) for d in range(len(order))])


class Gradients:
    """`run` takes an op and its arguments, and returns what its function does."""

    def __init__(self, op: Op, run: Callable[[Op, Sequence[Any]], Any]) -> None:
        self.op, self.run = op, run
        parameters = op.backward.parameters if op.backward else []
        taken = [each.name for each in parameters]
        returned = op.backward.results if op.backward else []
        # Positions are among the op's arguments and then its results, or among the pass's.
        names = [*(each.name for each in op.parameters), *op.results]
        self.defaults = [each.default for each in parameters]
        known = [(taken.index(name), i) for i, name in enumerate(names) if name in taken]
        self.scalars = [(to, i) for to, i in known if i in op.scalars]
        self.places = [to for to, i in known if i not in op.scalars]
        self.saved = [i for _, i in known if i not in op.scalars]
        gradients = [f"grad_{name}" for name in op.results]
        self.arriving = [(taken.index(g), r) for r, g in enumerate(gradients) if g in taken]
        self.constants = [r for r, g in enumerate(gradients) if op.backward and g not in taken]
        # These get zeros if only the gradients of other results arrive.
        self.required = [
            r for to, r in self.arriving if len(self.arriving) > 1 and not parameters[to].optional
        ]
        self.permuted = [op.results.index(name) for name in op.permuted]
        wanted = [f"grad_{each.name}" for each in op.parameters]
        self.leaving = [returned.index(g) if g in returned else None for g in wanted]

    def save(self, ctx: Any, inputs: Sequence[Any], results: Sequence[Tensor | None]) -> None:
        values = *inputs, *results
        ctx.save_for_backward(*[values[i] for i in self.saved])
        ctx.arguments = arguments = self.defaults.copy()
        for to, i in self.scalars:
            arguments[to] = values[i]
        ctx.strides = {r: x.stride() for r in self.permuted if (x := results[r]) is not None}
        ctx.absent = [r for r, x in enumerate(results) if x is None] if self.op.conditional else ()
        if self.constants:
            ctx.mark_non_differentiable(
                *[results[r] for r in self.constants if r not in ctx.absent]
            )
        # Autograd's own zeros would be plain tensors, even beside a subclass.
        ctx.set_materialize_grads(False)
        ctx.required = [
            (r, x.shape, x.dtype) for r in self.required if (x := results[r]) is not None
        ]

    def differentiate(self, ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        op, needed = self.op, ctx.needs_input_grad
        if not op.backward:
            raise op.no_gradient(needed.index(True))
        arguments = ctx.arguments.copy()
        for to, tensor in zip(self.places, ctx.saved_tensors, strict=True):
            arguments[to] = tensor
        arrived = {
            r: x
            for _, r in self.arriving
            if (x := gradients[r]) is not None and r not in ctx.absent
        }
        if not arrived:
            return (None,) * len(needed)
        for r, shape, dtype in ctx.required:
            if r not in arrived:
                arrived[r] = next(iter(arrived.values())).new_zeros(shape, dtype=dtype)
        for to, r in self.arriving:
            arguments[to] = readable(arrived[r], ctx.strides.get(r)) if r in arrived else None
        found = op.unpack(self.run(op.backward, arguments))
        wanted: list[Tensor | None] = [None] * len(needed)
        for i, place in enumerate(self.leaving[: len(needed)]):
            if needed[i]:
                if place is None or found[place] is None:
                    raise op.no_gradient(i)
                wanted[i] = found[place]
        return tuple(wanted)
