"""What the benchmarks of our kernels share: the contestants, the clock and the tables."""

import argparse
import contextlib
import importlib.util
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import torch
from results import Table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from flash_kernels import flash_attn_func

OURS = "flash_kernels"
PORTABLE = "portable"  # flash_kernels without its Hopper back end.
FA2, FA3, CUDNN = "FlashAttention-2", "FlashAttention-3", "cuDNN"
IN_TORCH = {FA2: SDPBackend.FLASH_ATTENTION, CUDNN: SDPBackend.CUDNN_ATTENTION}
HAS_FA3 = importlib.util.find_spec("flash_attn_interface") is not None

DECODE_SHAPES = (1, 32768), (16, 8192), (64, 4096), (128, 1024)

_ORDER = random.Random(0)

# Autograd would hand each backward pass to another thread. A model pays for that once in a step.
torch.autograd.set_multithreading_enabled(False)

Call = Callable[[], Any]
Rates = dict[str, float]  # By contestant.


@dataclass(frozen=True)
class Shape:
    batch: int
    queries: int
    keys: int
    heads: int
    kv_heads: int
    head_dim: int
    causal: bool = False
    value_dim: int = 0  # 0 stands for head_dim.

    @property
    def widths(self) -> tuple[int, int]:
        return self.head_dim, self.value_dim or self.head_dim

    def random_inputs(self, requires_grad: bool = False) -> list[torch.Tensor]:
        sizes = [(self.queries, self.heads, self.head_dim)]
        sizes += [(self.keys, self.kv_heads, width) for width in self.widths]
        draw = partial(
            torch.randn, dtype=torch.bfloat16, device="cuda", requires_grad=requires_grad
        )
        return [draw((self.batch, *size)) for size in sizes]

    def operations(self, backward: bool = False) -> float:
        products = self.batch * self.heads * self.queries * self.keys * sum(self.widths)
        return products * (1 if self.causal else 2) * (2.5 if backward else 1)

    def kv_bytes(self) -> int:
        return 2 * self.batch * self.keys * self.kv_heads * sum(self.widths)


def standard_shape(head_dim: int, length: int, causal: bool) -> Shape:
    heads = 2048 // head_dim
    return Shape(16384 // length, length, length, heads, heads, head_dim, causal)


def int32(values: Sequence[int]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def entrants(names: Iterable[str]) -> list[str]:
    return [name for name in names if name != FA3 or HAS_FA3]


def backend(name: str) -> contextlib.AbstractContextManager[Any]:
    if name == PORTABLE:
        return mock.patch.dict(os.environ, FLASH_KERNELS_BACKEND="portable")
    return sdpa_kernel(IN_TORCH[name]) if name in IN_TORCH else contextlib.nullcontext()


def forward_call(name: str, shape: Shape, inputs: Sequence[torch.Tensor], **options: Any) -> Call:
    """The call must run inside `backend(name)`. torch's return their heads before their rows."""
    q, k, v = inputs
    if name == FA3:
        function = importlib.import_module("flash_attn_interface").flash_attn_func
        return partial(function, q, k, v, causal=shape.causal, **options)
    if name not in IN_TORCH:
        return partial(flash_attn_func, q, k, v, causal=shape.causal, **options)
    return partial(
        scaled_dot_product_attention,
        q.transpose(1, 2),
        k.transpose(1, 2),
        v.transpose(1, 2),
        is_causal=shape.causal,
        enable_gqa=shape.heads != shape.kv_heads,
    )


def backward_call(name: str, shape: Shape, inputs: Sequence[torch.Tensor], **options: Any) -> Call:
    with backend(name):
        out = forward_call(name, shape, inputs, **options)()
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
    calls: Mapping[str, Call], timer: Callable[[Call, int], float] = device_seconds, rounds: int = 5
) -> dict[str, float]:
    """Returns each call's median seconds. They take turns, so all meet the same clocks."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    repeats = dict.fromkeys(calls, 2)
    order = list(calls)
    for _ in range(2 + rounds):
        _ORDER.shuffle(order)  # A card runs faster after a contestant that drew less power.
        for name in order:
            with backend(name):
                times[name].append(timer(calls[name], repeats[name]))
            repeats[name] = max(2, min(round(0.01 / times[name][-1]), 500))
    return {name: statistics.median(samples[-rounds:]) for name, samples in times.items()}


def teraflops(names: Iterable[str], shape: Shape, backward: bool = False) -> Rates:
    inputs = shape.random_inputs(requires_grad=backward)
    make_call = backward_call if backward else forward_call
    seconds = race({name: make_call(name, shape, inputs) for name in entrants(names)})
    return {name: shape.operations(backward) / each / 1e12 for name, each in seconds.items()}


def table(name: str, title: str, *columns: str) -> Table:
    card, cudnn = torch.cuda.get_device_name(), torch.backends.cudnn.version()
    return Table(name, title, *columns, machine=f"{card}, torch {torch.__version__}, cuDNN {cudnn}")


def each_of(rates: Rates, names: Iterable[str]) -> list[float | None]:
    return [rates.get(name) for name in names]


def print_mean(title: str, cells: Iterable[Rates], ours: str, *peers: str) -> None:
    """Compares each cell with the fastest of `peers` in it."""
    ratios = [
        cell[ours] / max(cell[peer] for peer in peers if peer in cell)
        for cell in cells
        if ours in cell and cell.keys() & peers
    ]
    if ratios:
        figures = f"geometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.2f}"
        print(f"{title}, {ours} / {' or '.join(peers)}: {figures}")


def run_suites(description: str | None, suites: Mapping[str, Callable[[], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=list(suites), default=list(suites))
    torch.manual_seed(0)
    for suite in parser.parse_args().only:
        suites[suite]()
