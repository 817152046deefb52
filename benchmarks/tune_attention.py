"""Ranks the candidate tiles of benchmarks/candidates.bzl, beside cuDNN.

Each candidate is first compared with torch's result. Prints one Markdown table for each back end,
family and head_dim, fastest first. With the wheel and torch installed:

    ./bazelw build //benchmarks:candidates_module
    PYTHONPATH=bazel-bin/benchmarks python benchmarks/tune_attention.py
"""

import argparse
import importlib
import statistics
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
from attention import (
    DECODE_SHAPES,
    STANDARD_LENGTHS,
    Call,
    Shape,
    backward_call,
    forward_call,
    print_header,
    print_row,
    race,
    standard_shape,
)

from flash_kernels import flash_attn_func

PEER = "cuDNN"
FIXED_AXES = "causal=", "dtype=", "head_dim="
TOLERANCE = 0.01  # Of the error's norm, relative to the result's. bfloat16 rounding gives 0.003.

candidates = importlib.import_module("_candidates")


def operands(shape: Shape) -> tuple[list[torch.Tensor], dict[str, torch.Tensor]]:
    """Returns the tensors that a candidate takes, and the results that it should give."""
    inputs = shape.random_inputs(requires_grad=True)
    out = forward_call(PEER, shape, inputs)().transpose(1, 2)
    dout = torch.randn_like(out)
    dq, dk, dv = torch.autograd.grad(out, inputs, dout)
    q, k, v, out = (x.detach() for x in (*inputs, out))
    lse = torch.empty(shape.batch, shape.heads, shape.queries, device="cuda")
    expected = {"out": out, "dq": dq, "dk": dk, "dv": dv}
    return [q, k, v, out.clone(), lse, dout, *map(torch.empty_like, (q, k, v))], expected


def is_right(call: Call, results: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> bool:
    for result in results:
        result.fill_(torch.nan)
    call()
    return all(
        (result - want).norm() <= TOLERANCE * want.norm()
        for result, want in zip(results, expected, strict=True)
    )


def measure(family: str, shape: Shape, indices: dict[str, int]) -> dict[str, float]:
    """Returns the rate of each candidate that is right, and of the peer."""
    backward = family == "backward"
    tensors, expected = operands(shape)
    if backward:
        q, k, v = tensors[:3]
        tensors[3:5] = flash_attn_func(q, k, v, causal=shape.causal, return_attn_probs=True)[:2]
    results = tensors[6:] if backward else tensors[3:4]
    wanted = [expected[name] for name in (("dq", "dk", "dv") if backward else ("out",))]

    inputs = [x.detach().requires_grad_(backward) for x in tensors[:3]]
    calls = {PEER: (backward_call if backward else forward_call)(PEER, shape, inputs)}
    for tiles, index in indices.items():
        call = partial(candidates.run, index, shape.causal, *tensors)
        if is_right(call, results, wanted):
            calls[tiles] = call
    work = shape.kv_bytes() / 1e9 if family == "split_kv" else shape.operations(backward) / 1e12
    return {
        name: work / seconds for name, seconds in zip(calls, race(calls, rounds=3), strict=True)
    }


def rank(title: str, family: str, shapes: Sequence[Shape], indices: dict[str, int]) -> None:
    columns = [measure(family, shape, indices) for shape in shapes]
    print_header(title, "tiles", *(f"{x.batch} x {x.keys:,}" for x in shapes), "mean")
    rows = {name: [column.get(name) for column in columns] for name in (PEER, *indices)}
    means = {
        name: statistics.geometric_mean(filter(None, row)) if all(row) else 0
        for name, row in rows.items()
    }
    for name in sorted(rows, key=lambda name: -means[name]):
        print_row(
            name, *(f"{rate:.0f}" if rate else "wrong" for rate in (*rows[name], means[name]))
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    groups: dict[tuple[str, str, int], dict[str, int]] = defaultdict(dict)
    for index in range(candidates.count()):
        backend, family, head_dim, point = candidates.describe(index)
        tiles = " ".join(term for term in str(point).split() if not term.startswith(FIXED_AXES))
        groups[str(backend), str(family), head_dim][tiles] = index

    for (backend, family, head_dim), indices in sorted(groups.items()):
        title = f"{backend} {family}, head_dim {head_dim}"
        if family == "split_kv":
            shapes = [Shape(batch, 1, keys, 32, 8, head_dim) for batch, keys in DECODE_SHAPES]
            rank(f"{title}, GB/s", family, shapes, indices)
            continue
        for causal in False, True:
            shapes = [standard_shape(head_dim, length, causal) for length in STANDARD_LENGTHS]
            rank(f"{title}{', causal' * causal}, TFLOP/s", family, shapes, indices)


if __name__ == "__main__":
    main()
