"""An op under torch.vmap."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .op import Op
from .torch_layouts import readable


def mapped(
    op: Op,
    run: Callable[[Sequence[Any]], Sequence[Any]],
    count: int,
    arguments: Sequence[Any],
    dims: Sequence[int | None],
) -> list[Any]:
    """Returns the results, with their `count` samples first. `run` makes one call."""
    samples = {i: arguments[i].movedim(dim, 0) for i, dim in enumerate(dims) if dim is not None}
    for i in op.mutated:
        if arguments[i] is not None and i not in samples:
            name = op.parameters[i].name
            raise ValueError(f"{name} is written, so under vmap each sample needs its own")

    def call(own: dict[int, Any]) -> Sequence[Any]:
        dense = {i: readable(tensor) for i, tensor in own.items()}
        results = run([dense.get(i, x) for i, x in enumerate(arguments)])
        for i in op.mutated:
            if dense.get(i) is not own.get(i):
                own[i].copy_(dense[i])
        return results

    one = [samples[i][0] if i in samples else x for i, x in enumerate(arguments)]
    size = op.joining(one, list(samples))
    # Joining may copy a tensor, unless it only makes a batch larger.
    if size is None or (samples.keys() & op.mutated and not size.is_batch):
        each = zip(
            *(call({i: x[n] for i, x in samples.items()}) for n in range(count)), strict=True
        )
        return [None if results[0] is None else torch.stack(results) for results in each]

    joined = {}
    for i in op.tensors:
        name, tensor = op.parameters[i].name, arguments[i]
        if tensor is not None and name in size.dimensions:
            every = samples[i] if i in samples else tensor.expand(count, *tensor.shape)
            joined[i] = size.joined(name, every, torch)
    results = zip(op.results, call(joined), strict=True)
    return [None if x is None else size.parted(name, x, count, torch) for name, x in results]
