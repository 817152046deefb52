"""Attention with masks and with a bias, beside FlexAttention and cuDNN."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from contest import (
    CUDNN,
    OURS,
    Call,
    Shape,
    backend,
    device_seconds,
    graphed,
    race,
    run_suites,
    table,
)
from torch.nn.attention.flex_attention import create_block_mask, create_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

from flash_kernels import as_mask, flash_attn_func, make_mask

FLEX = "FlexAttention"
LENGTH = 8192


def numbered(*lengths: int) -> torch.Tensor:
    return torch.repeat_interleave(torch.tensor(lengths, device="cuda"))


def rules() -> dict[str, Callable[..., Any]]:
    documents = numbered(3000, 200, 1500, 700, 92, 1200, 500, 1000)
    spans = numbered(300, 1024, 900, 2304, 1500, 576, 1588)
    chosen = torch.rand(64, 64, generator=torch.Generator().manual_seed(0)).cuda() < 0.25
    return {
        "Causal within documents": lambda b, h, q, k: (documents[q] == documents[k]) & (k <= q),
        "Causal, with a prefix of 2,000": lambda b, h, q, k: (k <= q) | (k < 2000),
        "A window of 1,024 and 64 sinks": lambda b, h, q, k: (k <= q) & ((q - k < 1024) | (k < 64)),
        "Neighbours within 12 on an image": lambda b, h, q, k: (
            ((q // 64 - k // 64).abs() <= 12) & ((q % 64 - k % 64).abs() <= 12)
        ),
        "Causal, with images that see themselves": lambda b, h, q, k: (
            (k <= q) | (spans[q] == spans[k]) & (spans[q] % 2 == 1)
        ),
        "A random quarter of the tiles": lambda b, h, q, k: chosen[q // 128, k // 128],
    }


def both_passes(attend: Callable[..., Any], inputs: list[torch.Tensor]) -> tuple[Call, Call]:
    """Both are graphs. The second runs the forward pass too."""
    dout = torch.randn_like(attend(*inputs))
    leaves = [x.detach().requires_grad_() for x in inputs]
    return graphed(partial(attend, *inputs)), graphed(
        lambda: torch.autograd.grad(attend(*leaves), leaves, dout)
    )


def compare(shape: Shape, ours: dict[str, Any], name: str, peer: Callable[..., Any]) -> list[float]:
    """Milliseconds of our forward pass and the peer's, and then of the backward passes."""
    inputs = shape.random_inputs()
    calls = {OURS: both_passes(partial(flash_attn_func, **ours), inputs)}
    with backend(name):
        calls[name] = both_passes(peer, [x.transpose(1, 2) for x in inputs])
    forward, both = (
        race({x: pair[i] for x, pair in calls.items()}, device_seconds, 7) for i in (0, 1)
    )
    return [1e3 * forward[x] for x in calls] + [1e3 * (both[x] - forward[x]) for x in calls]


def columns(peer: str) -> list[str]:
    return [f"{which}, {name}" for which in ("forward", "backward") for name in (OURS, peer)]


def print_gains(rows: list[list[float]]) -> None:
    for which, ours in ("forward", 0), ("backward", 2):
        gains = [row[ours + 1] / row[ours] for row in rows]
        print(f"{which}: mean {statistics.geometric_mean(gains):.2f}, least {min(gains):.2f}")


def masks() -> None:
    shape, compiled = (
        Shape(2, LENGTH, LENGTH, 16, 16, 128),
        torch.compile(flex_attention, dynamic=False),
    )
    title = "Masks, 2 x 8,192 tokens, 16 heads of 128, milliseconds"
    results, rows = table("masks", title, "mask", *columns(FLEX)), []
    for name, rule in rules().items():
        torch.compiler.reset()
        sizes = None, None, LENGTH, LENGTH
        peer = partial(compiled, block_mask=create_block_mask(rule, *sizes))
        rows.append(compare(shape, {"mask": make_mask(rule, *sizes)}, FLEX, peer))
        results.add(name, *rows[-1])
    print_gains(rows)


def biases() -> None:
    results, rows = table("bias", "A bias, milliseconds", "shape", *columns(CUDNN)), []
    for batch, length, heads, head_dim in (8, 2048, 16, 64), (16, 512, 12, 64), (4, 4096, 16, 128):
        bias = torch.randn(1, heads, length, length, dtype=torch.bfloat16, device="cuda")
        shape = Shape(batch, length, length, heads, heads, head_dim)
        peer = partial(scaled_dot_product_attention, attn_mask=bias)
        name = f"{batch} sequences of {length:,}, {heads} heads of {head_dim}"
        rows.append(compare(shape, {"bias": bias}, CUDNN, peer))
        results.add(name, *rows[-1])
    print_gains(rows)


def learned_bias() -> None:
    title = "Both passes with a learned bias, 8 x 2,048 tokens, 16 heads of 64, milliseconds"
    results = table("learned_bias", title, OURS, "torch's own choice")
    bias = torch.randn(1, 16, 2048, 2048, dtype=torch.bfloat16, device="cuda")
    inputs = Shape(8, 2048, 2048, 16, 16, 64).random_inputs()
    calls = {
        OURS: both_passes(lambda q, k, v, b: flash_attn_func(q, k, v, bias=b), [*inputs, bias])[1],
        "torch": both_passes(
            scaled_dot_product_attention, [*(x.transpose(1, 2) for x in inputs), bias]
        )[1],
    }
    results.add(*(1e3 * each for each in race(calls).values()))


def making() -> None:
    results = table(
        "make_mask", "Making a mask", "from", "tokens", "ms", "peak MB beyond the result"
    )
    rule = rules()["Causal, with a prefix of 2,000"]
    booleans = create_mask(rule, 1, 1, LENGTH, LENGTH).contiguous()
    for name, length in ("booleans", LENGTH), ("a rule", LENGTH), ("a rule", 131072):
        make = partial(make_mask, rule, None, None, length, length)
        make = partial(as_mask, booleans) if name == "booleans" else make
        if length == LENGTH:
            make()
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        start, mask = time.perf_counter(), make()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        extra = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        results.add(name, mask.shape[2], 1e3 * seconds, extra / 1e6)


if __name__ == "__main__":
    run_suites(
        __doc__, {"masks": masks, "biases": biases, "learned_bias": learned_bias, "making": making}
    )
