"""Measures the speed and the error of attention in FP8 arithmetic, beside FlashAttention-3."""

import itertools
from collections.abc import Callable

import torch
from contest import (
    FA3,
    OURS,
    Shape,
    entrants,
    forward_call,
    print_mean,
    race,
    run_suites,
    standard_shape,
    table,
)

E4M3 = torch.float8_e4m3fn
NAMES = entrants([OURS, FA3])


def speed() -> None:
    title = "The standard grid's forward pass in e4m3, TFLOP/s"
    results = table("fp8", title, "head_dim", "length", "causal", *NAMES)
    cells = []
    for sizes in itertools.product((64, 128, 256), (1024, 4096, 16384), (False, True)):
        shape = standard_shape(*sizes)
        inputs = [x.to(E4M3) for x in shape.random_inputs()]
        seconds = race({name: forward_call(name, shape, inputs) for name in NAMES})
        cells.append({name: shape.operations() / each / 1e12 for name, each in seconds.items()})
        results.add(*sizes, *cells[-1].values())
    print_mean("FP8", cells, OURS, FA3)


def with_outliers(x: torch.Tensor) -> torch.Tensor:
    return x + 10 * torch.randn_like(x) * (torch.rand_like(x, dtype=torch.float32) < 0.001)


def error() -> None:
    distributions: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "normal": lambda x: x,
        "outliers": with_outliers,
        "mean of 1": lambda x: x + 1,
    }
    title = "The error in e4m3 against float64, in percent of the result's norm"
    results = table("fp8_error", title, "head_dim", "keys", "inputs", *NAMES)
    for head_dim, keys, kind in itertools.product((64, 128, 256), (1024, 65536), distributions):
        shape = Shape(1, 512, keys, 4, 4, head_dim)
        inputs = [distributions[kind](x).to(E4M3) for x in shape.random_inputs()]
        q, k, v = (x.double().transpose(1, 2) for x in inputs)
        exact = ((q @ k.mT / head_dim**0.5).softmax(-1) @ v).transpose(1, 2)
        outs = (forward_call(name, shape, inputs)() for name in NAMES)
        errors = (float(100 * (out - exact).norm() / exact.norm()) for out in outs)
        results.add(head_dim, keys, kind, *errors)


if __name__ == "__main__":
    run_suites(__doc__, {"speed": speed, "error": error})
