"""Measures flash_kernels beside torch's FlashAttention-2 and cuDNN back ends, in one run.

"portable" is flash_kernels without its Hopper back end. Prints Markdown tables.
docs/kernel-benchmarks.md gives the method.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from flash_kernels import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache

OURS = "flash_kernels"
PORTABLE = "portable"
PEERS = {"FlashAttention-2": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}
NAMES = [OURS, PORTABLE, *PEERS]
OURS_AND_PEERS = [OURS, *PEERS]

# Whether each is backward, and whether it is causal.
PASSES = {
    "forward": (False, False),
    "forward, causal": (False, True),
    "backward": (True, False),
    "backward, causal": (True, True),
}
STANDARD_HEAD_DIMS = 64, 128, 256
STANDARD_LENGTHS = 1024, 4096, 16384
DECODE_SHAPES = (1, 32768), (16, 8192), (64, 4096), (128, 1024)

Call = Callable[[], Any]


@dataclass(frozen=True)
class Shape:
    batch: int
    queries: int
    keys: int
    heads: int
    kv_heads: int
    head_dim: int
    causal: bool = False

    def random_inputs(self, requires_grad: bool = False) -> list[torch.Tensor]:
        sizes = [(self.queries, self.heads), *[(self.keys, self.kv_heads)] * 2]
        draw = partial(
            torch.randn, dtype=torch.bfloat16, device="cuda", requires_grad=requires_grad
        )
        return [draw((self.batch, *size, self.head_dim)) for size in sizes]

    def operations(self, backward: bool) -> float:
        products = self.batch * self.heads * self.queries * self.keys * self.head_dim
        return products * (2 if self.causal else 4) * (2.5 if backward else 1)

    def kv_bytes(self) -> int:
        return 4 * self.batch * self.keys * self.kv_heads * self.head_dim


def standard_shape(head_dim: int, length: int, causal: bool) -> Shape:
    heads = 2048 // head_dim
    return Shape(16384 // length, length, length, heads, heads, head_dim, causal)


def backend(name: str) -> contextlib.AbstractContextManager[Any]:
    if name == PORTABLE:
        return mock.patch.dict(os.environ, FLASH_KERNELS_BACKEND="portable")
    return sdpa_kernel(PEERS[name]) if name in PEERS else contextlib.nullcontext()


def forward_call(name: str, shape: Shape, inputs: Sequence[torch.Tensor], **ours: Any) -> Call:
    """The call must run inside `backend(name)`. A peer returns its heads before its rows."""
    q, k, v = inputs
    if name not in PEERS:
        return partial(flash_attn_func, q, k, v, causal=shape.causal, **ours)
    return partial(
        scaled_dot_product_attention,
        q.transpose(1, 2),
        k.transpose(1, 2),
        v.transpose(1, 2),
        is_causal=shape.causal,
        enable_gqa=shape.heads != shape.kv_heads,
    )


def backward_call(name: str, shape: Shape, inputs: Sequence[torch.Tensor], **ours: Any) -> Call:
    with backend(name):
        out = forward_call(name, shape, inputs, **ours)()
    return partial(torch.autograd.grad, out, inputs, torch.randn_like(out), retain_graph=True)


def graphed(call: Call) -> Call:
    """Replays the call as a CUDA graph, so that its host time does not count."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()

    def replay() -> Call:
        graph.replay()
        return call  # The graph needs the call's tensors to stay alive.

    return replay


def device_seconds(call: Call, repeats: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()  # The device works on this while the host gets ahead.
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / repeats


def host_seconds(call: Call, repeats: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def race(
    calls: dict[str, Call], timer: Callable[[Call, int], float] = device_seconds, rounds: int = 5
) -> list[float]:
    """Returns each call's median seconds. They take turns, so all meet the same clocks."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    repeats = dict.fromkeys(calls, 2)
    for _ in range(2 + rounds):
        for name, call in calls.items():
            with backend(name):
                times[name].append(timer(call, repeats[name]))
            repeats[name] = max(2, min(round(0.01 / times[name][-1]), 500))
    return [statistics.median(samples[-rounds:]) for samples in times.values()]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def joined(rates: Iterable[float]) -> str:
    return " / ".join(f"{rate:,.0f}" for rate in rates)


def print_means(title: str, cells: Sequence[Sequence[float]], names: Sequence[str] = NAMES) -> None:
    """Each cell has one rate for each of `names`."""
    for ours, peer in itertools.product((x for x in names if x not in PEERS), PEERS):
        ratios = [cell[names.index(ours)] / cell[names.index(peer)] for cell in cells]
        mean = statistics.geometric_mean(ratios)
        print(f"\n{title}, {ours} / {peer}: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def teraflops(shape: Shape, backward: bool) -> list[float]:
    inputs = shape.random_inputs(requires_grad=backward)
    make_call = backward_call if backward else forward_call
    seconds = race({name: make_call(name, shape, inputs) for name in NAMES})
    return [shape.operations(backward) / each / 1e12 for each in seconds]


def standard_grid(plot: Path | None = None) -> None:
    print_header(f"Standard grid, TFLOP/s: {' / '.join(NAMES)}", "head_dim", "seq", *PASSES)
    rows = {}
    for head_dim, length in itertools.product(STANDARD_HEAD_DIMS, STANDARD_LENGTHS):
        rows[head_dim, length] = [
            teraflops(standard_shape(head_dim, length, causal), backward)
            for backward, causal in PASSES.values()
        ]
        print_row(head_dim, f"{length:,}", *map(joined, rows[head_dim, length]))
    print_means("Forward", [cell for row in rows.values() for cell in row[:2]])
    print_means("Backward", [cell for row in rows.values() for cell in row[2:]])
    if plot:
        from attention_plot import plot_grid

        plot_grid(plot, torch.cuda.get_device_name(), NAMES, list(PASSES), rows)


def other_shapes() -> None:
    columns = "batch", "seq", "heads", "KV heads", "head_dim", "forward", "backward"
    print_header(f"Other causal shapes, TFLOP/s: {' / '.join(NAMES)}", *columns)
    for batch, length, *heads_and_dim in [
        (4, 4096, 64, 64, 32),
        (4, 4096, 20, 20, 96),
        (4, 4096, 12, 12, 160),
        (4, 4096, 10, 10, 192),
        (2, 8192, 32, 8, 128),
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
        rates = (joined(teraflops(shape, backward)) for backward in (False, True))
        print_row(batch, f"{length:,}", *heads_and_dim, *rates)


def ragged_batches() -> None:
    title = f"Ragged causal batches, 16 heads of 128, TFLOP/s: {OURS} / {PORTABLE}"
    print_header(title, "lengths", "forward", "backward")
    for label, lengths in {
        "32, from 100 to 3,200": range(100, 3201, 100),
        "one of 16,384 and 255 of 64": [16384] + [64] * 255,
        "512, from 1 to 256": [1 + index // 2 for index in range(512)],
    }.items():
        bounds = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device="cuda")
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
            cells.append(joined(work / each / 1e12 for each in race({OURS: call, PORTABLE: call})))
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
        "deterministic": {"deterministic": True},
    }
    for title, ours in options.items():
        calls = (make(OURS, shape, inputs, **ours) for make in (forward_call, backward_call))
        times = (race({OURS: call, PORTABLE: call}) for call in calls)
        print_row(title, *(" / ".join(f"{1e3 * each:.2f}" for each in pair) for pair in times))


def decode_grid() -> None:
    print_header("Decode grid, GB/s of KV read", "batch", "keys", *OURS_AND_PEERS)
    cells = []
    for batch, keys in DECODE_SHAPES:
        shape = Shape(batch, 1, keys, 32, 8, 128)
        q, k, v = inputs = shape.random_inputs()
        lengths = torch.full((batch,), keys, dtype=torch.int32, device="cuda")
        calls = {name: forward_call(name, shape, inputs) for name in OURS_AND_PEERS}
        calls[OURS] = partial(flash_attn_with_kvcache, q, k, v, cache_seqlens=lengths)
        cells.append([shape.kv_bytes() / seconds / 1e9 for seconds in race(calls)])
        print_row(batch, f"{keys:,}", *(f"{rate:,.0f}" for rate in cells[-1]))
    print_means("Decode", cells, OURS_AND_PEERS)


def host_time() -> None:
    print_header("Host time of a tiny call, microseconds", *OURS_AND_PEERS)
    shape = Shape(1, 16, 16, 2, 2, 64)
    inputs = shape.random_inputs()
    with torch.no_grad():
        seconds = race(
            {name: forward_call(name, shape, inputs) for name in OURS_AND_PEERS}, host_seconds
        )
    print_row(*(f"{1e6 * each:.1f}" for each in seconds))


def peak_megabytes(name: str, shape: Shape, **ours: Any) -> float:
    inputs = shape.random_inputs(requires_grad=True)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    backward_call(name, shape, inputs, **ours)()
    return float(torch.cuda.max_memory_allocated() - before) / 2**20


def memory() -> None:
    print_header("Peak MiB beyond q, k and v", "seq", *OURS_AND_PEERS, f"{OURS}, deterministic")
    for length in 4096, 16384, 65536:
        shape = Shape(1, length, length, 16, 16, 128, causal=True)
        peaks = [peak_megabytes(name, shape) for name in OURS_AND_PEERS]
        peaks.append(peak_megabytes(OURS, shape, deterministic=True))
        print_row(f"{length:,}", *(f"{peak:,.0f}" for peak in peaks))


SUITES: dict[str, Callable[[], None]] = {
    "standard": standard_grid,
    "decode": decode_grid,
    "shapes": other_shapes,
    "ragged": ragged_batches,
    "options": option_costs,
    "host": host_time,
    "memory": memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--plot", type=Path, help="draws the standard grid; needs matplotlib")
    args = parser.parse_args()
    cudnn = torch.backends.cudnn.version()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, cuDNN {cudnn}")
    torch.manual_seed(0)
    suites = SUITES | {"standard": partial(standard_grid, args.plot)}
    for suite in args.only:
        suites[suite]()


if __name__ == "__main__":
    main()
