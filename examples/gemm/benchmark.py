"""Times the tuned kernels beside cuBLAS and torch._scaled_mm, and prints tables in Markdown."""

import statistics
from collections.abc import Callable, Sequence

import torch
from tuned_gemm import matmul, scaled_matmul

WEIGHTS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]
ROWS = {"the grid": [16, 128, 1024, 8192], "sizes that were not tuned": [1, 48, 256, 3000]}

# Each call takes the next of this many bytes of weights, so that none finds its own in L2.
ROTATION_BYTES = 200 << 20
TURNS = 7
TURN_SECONDS = 0.005

Contestant = Callable[[torch.Tensor], torch.Tensor]


def contestants(a: torch.Tensor, n: int) -> list[Contestant]:
    """Ours, its peer, and for FP8 also torch's default, which adds with more precision."""
    if a.dtype == torch.bfloat16:
        return [lambda b: matmul(a, b), lambda b: a @ b.T]
    a_scale, b_scale = (torch.rand(rows, device="cuda") + 0.5 for rows in [len(a), n])

    def peer(fast: bool) -> Contestant:
        scales = a_scale[:, None], b_scale[None]
        return lambda b: torch._scaled_mm(
            a, b.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=fast
        )

    return [lambda b: scaled_matmul(a, b, a_scale, b_scale), peer(True), peer(False)]


def seconds(graph: torch.cuda.CUDAGraph, replays: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    graph.replay()  # The host queues the others while this one runs.
    start.record()
    for _ in range(replays):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / replays


def measure(dtype: torch.dtype, m: int, n: int, k: int) -> list[float]:
    """The microseconds of one call of each contestant."""
    a = torch.randn(m, k, device="cuda").to(dtype)
    copies = -(-ROTATION_BYTES // (n * k * dtype.itemsize))
    weights = [torch.randn(n, k, device="cuda").to(dtype) for _ in range(copies)]
    graphs = []
    for contestant in contestants(a, n):
        contestant(weights[0])
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            for b in weights:
                contestant(b)
    replays = max(1, round(TURN_SECONDS / seconds(graphs[0], 1)))
    times: list[list[float]] = [[] for _ in graphs]
    for turn in range(TURNS * len(graphs)):
        index = (turn + turn // len(graphs)) % len(graphs)  # Each goes first in its turn.
        times[index].append(seconds(graphs[index], replays))
    return [statistics.median(each) / copies * 1e6 for each in times]


def report(dtype: torch.dtype, peers: Sequence[str]) -> None:
    for title, rows in ROWS.items():
        print(f"\n{dtype} on {title}: microseconds of ours / {' / '.join(peers)}\n")
        print(f"| M | {' | '.join(f'{n} x {k}' for n, k in WEIGHTS)} |\n{'|---' * 5}|")
        cells = []
        for m in rows:
            row = [measure(dtype, m, n, k) for n, k in WEIGHTS]
            texts = [" / ".join(f"{time:.1f}" for time in cell) for cell in row]
            print(f"| {m} | {' | '.join(texts)} |", flush=True)
            cells += row
        for index, peer in enumerate(peers, 1):
            mean = statistics.geometric_mean(cell[index] / cell[0] for cell in cells)
            print(f"\nSpeed over {peer}: {mean:.3f}")


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    report(torch.bfloat16, ["cuBLAS"])
    report(torch.float8_e4m3fn, ["_scaled_mm with use_fast_accum", "_scaled_mm without"])
