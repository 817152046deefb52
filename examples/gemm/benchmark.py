"""Times the tuned kernels beside cuBLAS or torch._scaled_mm, and prints CSV.

The sizes of M are drawn from a seed, so the tuner has met few of them or none.
"""

import argparse
import random
import statistics
from collections.abc import Callable

import torch
from tuned_gemm import matmul, scaled_matmul

DTYPES = {"bf16": torch.bfloat16, "fp8_e4m3": torch.float8_e4m3fn}
WEIGHTS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]

# Each call takes the next of this many bytes of weights, so that none finds its own in L2.
ROTATION_BYTES = 200 << 20
TURNS = 7
TURN_SECONDS = 0.005

Contestant = Callable[[torch.Tensor], torch.Tensor]


def contestants(a: torch.Tensor, n: int) -> list[Contestant]:
    """Ours and its peer. In FP8, both keep their sums in the tensor cores' accumulators."""
    if a.dtype == torch.bfloat16:
        return [lambda b: matmul(a, b), lambda b: a @ b.T]
    a_scale, b_scale = (torch.rand(rows, device="cuda") + 0.5 for rows in [len(a), n])
    scales = a_scale[:, None], b_scale[None]
    return [
        lambda b: scaled_matmul(a, b, a_scale, b_scale),
        lambda b: torch._scaled_mm(a, b.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=True),
    ]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--dtype", choices=DTYPES, default="bf16")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    card = f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    print(f"# {options.dtype} from the seed {options.seed}, microseconds. {card}")
    print("m,n,k,ours,peer,ratio")
    ratios = []
    for octave in range(13):
        for n, k in WEIGHTS:
            m = rng.randrange(1 << octave, 2 << octave)
            ours, peer = measure(DTYPES[options.dtype], m, n, k)
            ratios.append(peer / ours)
            print(f"{m},{n},{k},{ours:.1f},{peer:.1f},{ratios[-1]:.3f}", flush=True)
    print(f"# Geometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
