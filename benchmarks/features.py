"""Measures FP8 arithmetic, narrow and wide heads, and what sinks and batch invariance cost.

Prints Markdown tables. docs/kernel-benchmarks.md gives the method.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from contest import (
    CUDNN,
    DECODE_SHAPES,
    FA3,
    OURS,
    PORTABLE,
    Shape,
    backward_call,
    entrants,
    forward_call,
    graphed,
    joined,
    print_header,
    print_mean,
    print_row,
    race,
    run_suites,
    standard_shape,
    teraflops,
)

from flash_kernels import flash_attn_with_kvcache

E4M3 = torch.float8_e4m3fn
LENGTHS = 1024, 4096, 16384


def fp8_speed() -> None:
    names = OURS, FA3
    title = f"FP8 forward, TFLOP/s: {' / '.join(names)}"
    print_header(title, "head_dim", "seq", "forward", "forward, causal")
    cells = []
    for head_dim, length in itertools.product((64, 128, 256), LENGTHS):
        for causal in False, True:
            shape = standard_shape(head_dim, length, causal)
            inputs = [x.to(E4M3) for x in shape.random_inputs()]
            seconds = race({x: forward_call(x, shape, inputs) for x in entrants(names, shape)})
            cells.append({name: shape.operations() / each / 1e12 for name, each in seconds.items()})
        print_row(head_dim, f"{length:,}", *(joined(cell, names) for cell in cells[-2:]))
    print_mean("FP8", cells, *names)


def with_outliers(x: torch.Tensor) -> torch.Tensor:
    return x + 10 * torch.randn_like(x) * (torch.rand_like(x, dtype=torch.float32) < 0.001)


def fp8_error() -> None:
    distributions: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "normal": lambda x: x,
        "outliers": with_outliers,
        "mean of 1": lambda x: x + 1,
    }
    title = f"FP8 error, as a share of the result's norm: {OURS} / {FA3}"
    print_header(title, "head_dim", "keys", *distributions)
    for head_dim, keys in itertools.product((64, 128, 256), (1024, 65536)):
        shape = Shape(1, 512, keys, 4, 4, head_dim)
        row = []
        for change in distributions.values():
            inputs = [change(x).to(E4M3) for x in shape.random_inputs()]
            q, k, v = (x.double().transpose(1, 2) for x in inputs)
            exact = ((q @ k.mT / head_dim**0.5).softmax(-1) @ v).transpose(1, 2)
            outs = (forward_call(name, shape, inputs)() for name in entrants((OURS, FA3), shape))
            row.append(" / ".join(f"{(out - exact).norm() / exact.norm():.2%}" for out in outs))
        print_row(head_dim, f"{keys:,}", *row)


def widths() -> None:
    tables = [(192, 128, [OURS, FA3, CUDNN]), (512, 512, [OURS, PORTABLE])]
    for head_dim, value_dim, names in tables:
        title = f"Keys of {head_dim} and values of {value_dim}, TFLOP/s: {' / '.join(names)}"
        print_header(title, "seq", "forward", "forward, causal")
        cells = []
        for length in LENGTHS:
            for causal in False, True:
                shape = standard_shape(value_dim, length, causal)
                cells.append(
                    teraflops(names, replace(shape, head_dim=head_dim, value_dim=value_dim))
                )
            print_row(f"{length:,}", *(joined(cell, names) for cell in cells[-2:]))
        print_mean("Forward", cells, OURS, FA3)


def sinks() -> None:
    print_header("Time with sinks over time without", "head_dim", "seq", "forward", "backward")
    for head_dim, length in itertools.product((64, 128), (1024, 4096)):
        shape = standard_shape(head_dim, length, causal=True)
        inputs = shape.random_inputs(requires_grad=True)
        logits = torch.randn(shape.heads, device="cuda")
        ratios = []
        for make in forward_call, backward_call:
            call = partial(make, OURS, shape, inputs)
            seconds = race({"with": call(sinks=logits), "without": call()}, rounds=15)
            ratios.append(f"{seconds['with'] / seconds['without']:.3f}")
        print_row(head_dim, f"{length:,}", *ratios)


def decoding_options() -> None:
    options = {"sinks": torch.randn(32, device="cuda"), "batch_invariant": True}
    print_header("Decode grid, time with an option over time without", "batch", "keys", *options)
    for batch, keys in DECODE_SHAPES:
        q, k, v = Shape(batch, 1, keys, 32, 8, 128).random_inputs()
        call = partial(flash_attn_with_kvcache, q, k, v)
        calls = {name: graphed(partial(call, **{name: value})) for name, value in options.items()}
        seconds = race(calls | {"without": graphed(call)})
        print_row(batch, f"{keys:,}", *(f"{seconds[x] / seconds['without']:.3f}" for x in options))


SUITES = {
    "fp8": fp8_speed,
    "error": fp8_error,
    "widths": widths,
    "sinks": sinks,
    "decoding": decoding_options,
}

if __name__ == "__main__":
    run_suites(__doc__, SUITES)
