"""Measures the host time of a small eager call of an op, beside torch's own, and with gradients.

Install the wheel of //benchmarks/op_call:wheel first.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timed_ops
import torch

sys.path.append(str(Path(__file__).parents[1]))

from results import Table

# Few enough that the stream's queue never fills, which would make a launch wait for the GPU.
CALLS = 200
ROUNDS = 101


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


class ByHand(torch.autograd.Function):
    """What an author would write over the same two kernels."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> Any:
        ctx.save_for_backward(x)
        return timed_ops.square(x)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        return timed_ops.square_backward(gradients[0].contiguous(), *ctx.saved_tensors)


def main() -> None:
    x = torch.randn(8, 1024, device="cuda")
    by_hand: Any = ByHand.apply
    leaf = x.clone().requires_grad_()
    calls: dict[str, Callable[[], object]] = {
        "the op": lambda: timed_ops.square(x),
        "the op through torch.ops": lambda: torch.ops.timed_ops.square(x),
        "torch.mul": lambda: torch.mul(x, x),
        "both passes of the op": lambda: torch.autograd.grad(timed_ops.square(leaf), leaf, x),
        "both passes by hand": lambda: torch.autograd.grad(by_hand(leaf), leaf, x),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    # A call's time depends on the one before it, so the order varies.
    draw = random.Random(0)
    for _ in range(ROUNDS):
        for name in draw.sample(list(calls), len(calls)):
            times[name].append(microseconds(calls[name]))
    machine = f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    table = Table("op_call", "Host time", "call", "microseconds", machine=machine)
    for name, each in times.items():
        table.add(name, statistics.median(each))


if __name__ == "__main__":
    main()
