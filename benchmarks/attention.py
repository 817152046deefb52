"""Measures flash_kernels beside FlashAttention-2, cuDNN and, if it imports, FlashAttention-3.

"portable" is flash_kernels without its Hopper back end. Prints Markdown tables.
docs/kernel-benchmarks.md gives the method.
"""

import argparse
import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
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
    entrants,
    forward_call,
    host_seconds,
    int32,
    joined,
    parse_arguments,
    print_header,
    print_mean,
    print_row,
    race,
    standard_shape,
    teraflops,
)

from flash_kernels import flash_attn_varlen_func, flash_attn_with_kvcache

FASTEST = [OURS, FA3, CUDNN]
EVERYONE = [*FASTEST, PORTABLE, FA2]
OURS_AND_TORCH = [OURS, FA2, CUDNN]

# Whether each is backward, and whether it is causal.
PASSES = {
    "forward": (False, False),
    "forward, causal": (False, True),
    "backward": (True, False),
    "backward, causal": (True, True),
}
STANDARD_HEAD_DIMS = 64, 128, 256
STANDARD_LENGTHS = 1024, 4096, 16384


def print_means(title: str, cells: Sequence[Rates]) -> None:
    for ours, *peers in (
        (OURS, FA3, CUDNN),
        (OURS, FA3),
        (OURS, CUDNN),
        (OURS, FA2),
        (PORTABLE, FA2),
    ):
        print_mean(title, cells, ours, *peers)


def standard_grid(names: Sequence[str] = EVERYONE, plot: Path | None = None) -> None:
    print_header(f"Standard grid, TFLOP/s: {' / '.join(names)}", "head_dim", "seq", *PASSES)
    rows = {}
    for head_dim, length in itertools.product(STANDARD_HEAD_DIMS, STANDARD_LENGTHS):
        row = rows[head_dim, length] = [
            teraflops(names, standard_shape(head_dim, length, causal), backward)
            for backward, causal in PASSES.values()
        ]
        print_row(head_dim, f"{length:,}", *(joined(cell, names) for cell in row))
    print_means("Forward", [cell for row in rows.values() for cell in row[:2]])
    print_means("Backward", [cell for row in rows.values() for cell in row[2:]])
    if plot:
        from attention_plot import plot_grid

        plot_grid(plot, torch.cuda.get_device_name(), list(PASSES), rows)


def other_shapes() -> None:
    columns = "batch", "seq", "heads", "KV heads", "head_dim", "forward", "backward"
    print_header(f"Other causal shapes, TFLOP/s: {' / '.join(FASTEST)}", *columns)
    rows = []
    for batch, length, *heads_and_dim in [
        (4, 4096, 64, 64, 32),
        (4, 4096, 20, 20, 96),
        (4, 4096, 12, 12, 160),
        (4, 4096, 10, 10, 192),
        (2, 8192, 32, 8, 128),
        (3, 5000, 28, 4, 128),
        (5, 3001, 64, 8, 64),
        (3, 6100, 8, 4, 256),
        (1, 4096, 32, 1, 128),
        (1, 8192, 2, 2, 128),
        (1, 2048, 12, 12, 64),
        (1, 512, 32, 8, 128),
        (16, 1100, 16, 16, 128),
        (128, 200, 16, 16, 64),
        (128, 300, 16, 16, 64),
        (512, 64, 16, 16, 64),
        (256, 100, 16, 16, 96),
        (64, 640, 12, 12, 192),
        (256, 80, 16, 16, 128),
        (256, 32, 16, 4, 128),
    ]:
        heads, kv_heads, head_dim = heads_and_dim
        shape = Shape(batch, length, length, heads, kv_heads, head_dim, causal=True)
        rows.append([teraflops(FASTEST, shape, backward) for backward in (False, True)])
        print_row(batch, f"{length:,}", *heads_and_dim, *(joined(x, FASTEST) for x in rows[-1]))
    for title, cells in zip(("Forward", "Backward"), zip(*rows, strict=True), strict=True):
        print_mean(title, cells, *FASTEST)


def vision_shapes() -> None:
    names, head_dims = [OURS, CUDNN], (64, 72, 80)
    title = f"Vision shapes, forward, 128 images of 16 heads, TFLOP/s: {' / '.join(names)}"
    print_header(title, "tokens", *(f"head_dim {each}" for each in head_dims))
    cells = []
    for length in 197, 257, 400, 577:
        row = [teraflops(names, Shape(128, length, length, 16, 16, each)) for each in head_dims]
        print_row(length, *(joined(cell, names) for cell in row))
        cells += row
    print_mean("Vision", cells, *names)


def ragged_batches() -> None:
    title = f"Ragged causal batches, 16 heads of 128, TFLOP/s: {OURS} / {PORTABLE}"
    print_header(title, "lengths", "forward", "backward")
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
        cells = []
        for call in forward, backward:
            work = sum(
                Shape(1, n, n, 16, 16, 128, True).operations(call is backward) for n in lengths
            )
            seconds = race({OURS: call, PORTABLE: call}).values()
            cells.append(" / ".join(f"{work / each / 1e12:.0f}" for each in seconds))
        print_row(label, *cells)


def option_costs() -> None:
    print_header(f"Options, milliseconds: {OURS} / {PORTABLE}", "option", "forward", "backward")
    shape = Shape(4, 4096, 4096, 16, 16, 128, causal=True)
    inputs = shape.random_inputs(requires_grad=True)
    options: dict[str, dict[str, Any]] = {
        "none": {},
        "soft cap": {"softcap": 30.0},
        "ALiBi": {"alibi_slopes": 2 ** -torch.linspace(0.5, 8, 16, device="cuda")},
        "window of 1,024": {"window_size": (1023, 0)},
        "chunks of 1,024": {"attention_chunk": 1024},
        "dropout": {"dropout_p": 0.1},
        "deterministic": {"deterministic": True},
    }
    for title, ours in options.items():
        calls = (make(OURS, shape, inputs, **ours) for make in (forward_call, backward_call))
        times = (race({OURS: call, PORTABLE: call}).values() for call in calls)
        print_row(title, *(" / ".join(f"{1e3 * each:.2f}" for each in pair) for pair in times))


def decode_grid() -> None:
    print_header("Decode grid, GB/s of KV read", "batch", "keys", *OURS_AND_TORCH)
    cells = []
    for batch, keys in DECODE_SHAPES:
        shape = Shape(batch, 1, keys, 32, 8, 128)
        q, k, v = inputs = shape.random_inputs()
        calls = {name: forward_call(name, shape, inputs) for name in OURS_AND_TORCH}
        calls[OURS] = partial(flash_attn_with_kvcache, q, k, v, cache_seqlens=int32([keys] * batch))
        cells.append({name: shape.kv_bytes() / each / 1e9 for name, each in race(calls).items()})
        print_row(batch, f"{keys:,}", *(f"{rate:,.0f}" for rate in cells[-1].values()))
    for peer in FA2, CUDNN:
        print_mean("Decode", cells, OURS, peer)


def host_time() -> None:
    shape = Shape(1, 16, 16, 2, 2, 64)
    q, k, v = inputs = shape.random_inputs()
    calls = {x: forward_call(x, shape, inputs) for x in entrants([*OURS_AND_TORCH, FA3], shape)}
    calls[f"{OURS}, with a cache"] = partial(
        flash_attn_with_kvcache, q, k, v, cache_seqlens=int32([9])
    )
    print_header("Host time of a tiny call, microseconds", *calls)
    with torch.no_grad():
        print_row(*(f"{1e6 * each:.1f}" for each in race(calls, host_seconds, 15).values()))


def peak_megabytes(name: str, shape: Shape, **ours: Any) -> float:
    inputs = shape.random_inputs(requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    backward_call(name, shape, inputs, **ours)()
    return float(torch.cuda.max_memory_allocated() - before) / 2**20


def memory() -> None:
    print_header("Peak MiB beyond q, k and v", "seq", *OURS_AND_TORCH, f"{OURS}, deterministic")
    for length in 4096, 16384, 65536:
        shape = Shape(1, length, length, 16, 16, 128, causal=True)
        peaks = [peak_megabytes(name, shape) for name in OURS_AND_TORCH]
        peaks.append(peak_megabytes(OURS, shape, deterministic=True))
        print_row(f"{length:,}", *(f"{peak:,.0f}" for peak in peaks))


SUITES: dict[str, Callable[[], None]] = {
    "standard": standard_grid,
    "decode": decode_grid,
    "shapes": other_shapes,
    "vision": vision_shapes,
    "ragged": ragged_batches,
    "options": option_costs,
    "host": host_time,
    "memory": memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="draws the standard grid; needs matplotlib")
    parser.add_argument(
        "--against",
        nargs="+",
        choices=EVERYONE[1:],
        default=EVERYONE[1:],
        help="the other contestants of the standard grid",
    )
    args = parse_arguments(parser, SUITES)
    suites = SUITES | {"standard": partial(standard_grid, [OURS, *args.against], args.plot)}
    for suite in args.only:
        suites[suite]()


if __name__ == "__main__":
    main()
