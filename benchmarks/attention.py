"""Measures flash_kernels beside FlashAttention-2, cuDNN and, if it imports, FlashAttention-3.

"portable" is flash_kernels without its Hopper back end. docs/kernel-benchmarks.md gives the method.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from contest import (
    CUDNN,
    DECODE_SHAPES,
    FA2,
    FA3,
    OURS,
    PORTABLE,
    Rates,
    Shape,
    backward_call,
    each_of,
    entrants,
    forward_call,
    host_seconds,
    int32,
    print_mean,
    race,
    run_suites,
    standard_shape,
    table,
    teraflops,
)

from flash_kernels import flash_attn_varlen_func, flash_attn_with_kvcache

FASTEST = [OURS, FA3, CUDNN]
EVERYONE = [*FASTEST, PORTABLE, FA2]
OURS_AND_TORCH = [OURS, FA2, CUDNN]

STANDARD = list(itertools.product((64, 128, 256), (1024, 4096, 16384), (False, True)))


def grid(
    name: str, title: str, names: Sequence[str], shapes: Iterable[Shape], *passes: str
) -> None:
    columns = "pass", "head_dim", "value_dim", "causal", "batch", "length"
    results = table(name, f"{title}, TFLOP/s", *columns, *names)
    cells: dict[str, list[Rates]] = {which: [] for which in passes}
    for shape, which in itertools.product(shapes, passes):
        cells[which].append(rates := teraflops(names, shape, which == "backward"))
        sizes = shape.causal, shape.batch, shape.queries
        results.add(which, *shape.widths, *sizes, *each_of(rates, names))
    pairs = [(OURS, FA3, CUDNN), (OURS, FA3), (OURS, CUDNN), (OURS, FA2), (PORTABLE, FA2)]
    for which, pair in itertools.product(passes, pairs):
        print_mean(which, cells[which], *pair)


def standard_grid() -> None:
    shapes = itertools.starmap(standard_shape, STANDARD)
    grid("standard", "The standard grid", EVERYONE, shapes, "forward", "backward")


def short_sequences() -> None:
    sizes = itertools.product((64, 96, 128), (64, 128, 200, 256, 384, 512), (False, True))
    shapes = (Shape(32768 // n, n, n, 16, 16, width, causal) for width, n, causal in sizes)
    grid("short", "Short sequences, 16 heads", FASTEST, shapes, "forward")


def other_widths() -> None:
    widths = (96, 96), (160, 160), (192, 192), (192, 128)
    shapes = (
        replace(standard_shape(value_dim, length, causal), head_dim=head_dim, value_dim=value_dim)
        for (head_dim, value_dim), length, causal in itertools.product(
            widths, (1024, 4096, 16384), (False, True)
        )
    )
    grid("widths", "Other widths", FASTEST, shapes, "forward", "backward")


def deterministic() -> None:
    names = "deterministic", "usual"
    title = "The deterministic backward pass on the standard grid, TFLOP/s"
    results = table("deterministic", title, "head_dim", "length", "causal", *names)
    cells = []
    for sizes in STANDARD:
        shape = standard_shape(*sizes)
        call = partial(backward_call, OURS, shape, shape.random_inputs(requires_grad=True))
        seconds = race({name: call(deterministic=name != "usual") for name in names})
        cells.append({name: shape.operations(True) / each / 1e12 for name, each in seconds.items()})
        results.add(*sizes, *cells[-1].values())
    print_mean("Backward", cells, *names)


def ragged_batches() -> None:
    title = "Ragged causal batches, 16 heads of 128, TFLOP/s"
    results = table("ragged", title, "lengths", "pass", OURS, PORTABLE)
    for label, lengths in {
        "32, from 100 to 3,200": range(100, 3201, 100),
        "one of 16,384 and 255 of 64": [16384] + [64] * 255,
        "512, from 1 to 256": [1 + index // 2 for index in range(512)],
    }.items():
        bounds = int32([0, *itertools.accumulate(lengths)])
        total = sum(lengths)
        q, k, v = inputs = [x[0] for x in Shape(1, total, total, 16, 16, 128).random_inputs(True)]
        packing = bounds, bounds, max(lengths), max(lengths)
        forward = partial(flash_attn_varlen_func, q, k, v, *packing, causal=True)
        out = forward()
        dout = torch.randn_like(out)
        backward = partial(torch.autograd.grad, out, inputs, dout, retain_graph=True)
        for which, call in ("forward", forward), ("backward", backward):
            work = sum(
                Shape(1, n, n, 16, 16, 128, True).operations(call is backward) for n in lengths
            )
            seconds = race({OURS: call, PORTABLE: call}).values()
            results.add(label, which, *(work / each / 1e12 for each in seconds))


def option_costs() -> None:
    title = "Options, causal, 4 x 4,096 tokens, 16 heads of 128, milliseconds"
    results = table("options", title, "option", "pass", OURS, PORTABLE)
    shape = Shape(4, 4096, 4096, 16, 16, 128, causal=True)
    inputs = shape.random_inputs(requires_grad=True)
    options: dict[str, dict[str, Any]] = {
        "none": {},
        "soft cap": {"softcap": 30.0},
        "ALiBi": {"alibi_slopes": 2 ** -torch.linspace(0.5, 8, 16, device="cuda")},
        "window of 1,024": {"window_size": (1023, 0)},
        "chunks of 1,024": {"attention_chunk": 1024},
        "dropout": {"dropout_p": 0.1},
        "sinks": {"sinks": torch.randn(16, device="cuda")},
    }
    for option, ours in options.items():
        for which, make in ("forward", forward_call), ("backward", backward_call):
            call = make(OURS, shape, inputs, **ours)
            seconds = race({OURS: call, PORTABLE: call}).values()
            results.add(option, which, *(1e3 * each for each in seconds))


def decode_grid() -> None:
    results = table(
        "decode", "The decode grid, GB/s of keys and values", "batch", "keys", *OURS_AND_TORCH
    )
    cells = []
    for batch, keys in DECODE_SHAPES:
        shape = Shape(batch, 1, keys, 32, 8, 128)
        q, k, v = inputs = shape.random_inputs()
        calls = {name: forward_call(name, shape, inputs) for name in OURS_AND_TORCH}
        calls[OURS] = partial(flash_attn_with_kvcache, q, k, v, cache_seqlens=int32([keys] * batch))
        cells.append({name: shape.kv_bytes() / each / 1e9 for name, each in race(calls).items()})
        results.add(batch, keys, *cells[-1].values())
    for peer in FA2, CUDNN:
        print_mean("Decode", cells, OURS, peer)


def host_time() -> None:
    shape = Shape(1, 16, 16, 2, 2, 64)
    q, k, v = inputs = shape.random_inputs()
    calls = {x: forward_call(x, shape, inputs) for x in entrants([*OURS_AND_TORCH, FA3])}
    calls[f"{OURS}, with a cache"] = partial(
        flash_attn_with_kvcache, q, k, v, cache_seqlens=int32([9])
    )
    results = table("host", "Host time of a call on 16 tokens, microseconds", *calls)
    with torch.no_grad():
        results.add(*(1e6 * each for each in race(calls, host_seconds, 15).values()))


def peak_megabytes(name: str, shape: Shape, **ours: Any) -> float:
    inputs = shape.random_inputs(requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    backward_call(name, shape, inputs, **ours)()
    return float(torch.cuda.max_memory_allocated() - before) / 2**20


def memory() -> None:
    title = "Peak MiB beyond q, k and v of both causal passes, 16 heads of 128"
    results = table("memory", title, "length", *OURS_AND_TORCH, f"{OURS}, deterministic")
    for length in 4096, 16384, 65536:
        shape = Shape(1, length, length, 16, 16, 128, causal=True)
        peaks = [peak_megabytes(name, shape) for name in OURS_AND_TORCH]
        peaks.append(peak_megabytes(OURS, shape, deterministic=True))
        results.add(length, *peaks)


SUITES = {
    "standard": standard_grid,
    "short": short_sequences,
    "widths": other_widths,
    "deterministic": deterministic,
    "decode": decode_grid,
    "ragged": ragged_batches,
    "options": option_costs,
    "host": host_time,
    "memory": memory,
}

if __name__ == "__main__":
    run_suites(__doc__, SUITES)
