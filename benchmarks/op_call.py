"""Measures the host time of a small eager call of the quick start's op, beside torch's own.

Install the wheel of examples/quickstart first.
"""

import statistics
import time
from collections.abc import Callable

import acme
import torch

# Few enough that the stream's queue never fills, which would make a launch wait for the GPU.
CALLS = 200
ROUNDS = 101


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    x, weight = torch.randn(8, 1024, device="cuda"), torch.randn(1024, device="cuda")
    calls: dict[str, Callable[[], object]] = {
        "acme.rms_norm": lambda: acme.rms_norm(x, weight),
        "torch.ops.acme.rms_norm": lambda: torch.ops.acme.rms_norm(x, weight),
        "torch.rms_norm": lambda: torch.rms_norm(x, [1024], weight, 1e-6),
        "torch.mul": lambda: torch.mul(x, weight),
    }
    rounds = [[microseconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for name, times in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(times):.1f} µs")


if __name__ == "__main__":
    main()
