"""Times Triton points beside Triton's JIT, on the kernels of tests/triton.

It needs the wheel //tests/triton:wheel, torch, and the Triton that built that wheel.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import triton
import triton_samples as ops
from triton.tools.tensor_descriptor import TensorDescriptor

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("benchmarks", "tests/triton")]

import sample_kernels as kernels
from results import Table

Call = Callable[[], object]

ROUNDS = 15


def random(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=dtype)


def softmax(x: torch.Tensor) -> tuple[Call, Call]:
    rows, width = x.shape
    block = triton.next_power_of_2(width)

    def jit() -> torch.Tensor:
        out = torch.empty_like(x)
        kernels.softmax[(rows,)](x, x.stride(0), out, width, block, num_warps=8)
        return out

    return lambda: ops.softmax(x), jit


def scale(x: torch.Tensor) -> tuple[Call, Call]:
    count = len(x)

    def jit() -> torch.Tensor:
        out = torch.empty_like(x)
        kernels.scale[(-(-count // 1024),)](x, out, count, 3.0, 1024)
        return out

    return lambda: ops.scale(x, 3.0), jit


def matmul(a: torch.Tensor, b: torch.Tensor) -> tuple[Call, Call]:
    (m, k), n = a.shape, b.shape[1]
    config = kernels.matmul.configs[0].all_kwargs()

    def jit() -> torch.Tensor:
        out = a.new_empty(m, n)
        grid = -(-m // config["BM"]), -(-n // config["BN"])
        kernels.matmul.fn[grid](a, b, out, m, n, k, *a.stride(), *b.stride(), **config)
        return out

    return lambda: ops.matmul(a, b), jit


def with_tma(a: torch.Tensor, b: torch.Tensor, ours: Call, **config: int) -> tuple[Call, Call]:
    (m, k), n = a.shape, len(b)
    rows, columns = config["BM"], config["BN"]

    def jit() -> torch.Tensor:
        out = a.new_empty(m, n)
        kernels.tma_matmul[-(-m // rows), -(-n // columns)](
            TensorDescriptor.from_tensor(a, [rows, 64]),
            TensorDescriptor.from_tensor(b, [columns, 64]),
            TensorDescriptor.from_tensor(out, [rows, columns]),
            k,
            BK=64,
            num_warps=8 if rows > 64 else 4,
            **config,
        )
        return out

    return ours, jit


def tuned(a: torch.Tensor, b: torch.Tensor) -> tuple[Call, Call]:
    """The JIT gets the tile that the table has for the nearest problem."""
    table = (Path(kernels.__file__).parent / "tma_matmul.table").read_text()
    rows = [line.split() for line in table.splitlines() if " best " in line]
    row = next(each for each in rows if f"m={128 if len(a) <= 128 else 4096}" in each)
    values = dict(word.split("=") for word in row if "=" in word)
    config = {name: int(values[name]) for name in ("BM", "BN", "num_stages")}
    return with_tma(a, b, lambda: ops.tuned_matmul(a, b), **config)


def transpose(x: torch.Tensor) -> tuple[Call, Call]:
    rows, columns = x.shape

    def jit() -> torch.Tensor:
        out = x.new_empty(columns, rows)
        kernels.transpose[-(-rows // 64), -(-columns // 64)](x, columns, out, rows, columns, 64)
        return out

    return lambda: ops.transpose(x), jit


def large_cases() -> Iterator[tuple[str, tuple[Call, Call]]]:
    for rows, width in (16384, 4096), (16383, 4096), (16384, 3000):
        yield f"softmax {rows} x {width}", softmax(random(rows, width, dtype=torch.bfloat16))
    x = random(2**26 + 1, dtype=torch.float32)
    yield from {"scale": scale(x[:-1]), "scale, odd count": scale(x)}.items()
    yield "scale, odd address", scale(x[1:])
    a, b = random(4096, 4096), random(4096, 4096)
    yield "matmul", matmul(a, b)
    yield "matmul, m = 4,001", matmul(a[:4001], b)
    yield "matmul, k = 4,080", matmul(a[:, :4080], b[:4080])
    yield "matmul, b transposed", matmul(a, b.T)
    yield "matmul, a transposed", matmul(a.T, b)
    yield "matmul, both transposed", matmul(a.T, b.T)
    yield "matmul, n = 4,001", matmul(a, random(4096, 4001))
    yield "matmul, n = 4,001, b transposed", matmul(a, b[:4001].T)
    yield "matmul, k = 4,001", matmul(random(4096, 4001), b[:4001])
    yield "matmul, all sizes 4,001", matmul(random(4001, 4001), random(4001, 4001))
    yield "matmul, all sizes 4,001, b transposed", matmul(random(4001, 4001), random(4001, 4001).T)
    yield "matmul, b at an odd address", matmul(a, random(4096 * 4096 + 1)[1:].view(4096, 4096))
    yield "TMA matmul, tuned", tuned(a, b)
    yield "TMA matmul, tuned, m = 128", tuned(a[:128], b)
    yield (
        "TMA matmul in clusters",
        with_tma(a, b, lambda: ops.descriptor_matmul(a, b, "cluster"), BM=128, BN=128, num_ctas=2),
    )
    yield "transpose with scratch memory", transpose(random(8192, 8192))


def small_cases() -> Iterator[tuple[str, tuple[Call, Call]]]:
    a = random(128, 128)
    yield "softmax", softmax(random(8, 1024, dtype=torch.bfloat16))
    yield "matmul", matmul(a, a)
    yield "TMA matmul", tuned(a, a)
    yield "transpose with scratch memory", transpose(a)


def kernel_timer(call: Call) -> Callable[[], float]:
    """A graph of 10 calls leaves the host out."""
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(10):
            call()

    def microseconds() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 100

    return microseconds


def host_timer(call: Call) -> Callable[[], float]:
    def microseconds() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            call()
        return (time.perf_counter() - start) / 200 * 1e6

    return microseconds


def contest(calls: tuple[Call, Call], timer: Callable[[Call], Callable[[], float]]) -> list[float]:
    """The two take turns, and each goes first in every other round."""
    results: list[Any] = [call() for call in calls]
    torch.testing.assert_close(*results)
    timers = [timer(call) for call in calls]
    times: list[list[float]] = [[], []]
    for turn in range(2 * ROUNDS):
        for index in (0, 1) if turn % 2 else (1, 0):
            times[index].append(timers[index]())
    return [statistics.median(each) for each in times]


def first_call(index: int) -> None:
    call = softmax(random(8, 1024, dtype=torch.bfloat16))[index]
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    print((time.perf_counter() - start) * 1e6)


def main() -> None:
    triton.set_allocator(lambda size, *_: torch.empty(size, device="cuda", dtype=torch.int8))
    machine = f"{torch.cuda.get_device_name()}, Triton {triton.__version__}"
    columns = "what", "case", "ours", "JIT", "our speed"
    table = Table("triton_calls", "Microseconds", *columns, machine=machine)

    def add(what: str, case: str, ours: float, jit: float) -> None:
        table.add(what, case, ours, jit, jit / ours)

    for name, calls in large_cases():
        add("kernel", name, *contest(calls, kernel_timer))
    for name, calls in small_cases():
        add("host", name, *contest(calls, host_timer))
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TRITON_CACHE_DIR": cache}
        ours, compiled, cached = (
            float(subprocess.check_output([sys.executable, __file__, index], env=environment))
            for index in "011"
        )
    add("first call", "the JIT's cache is empty", ours, compiled)
    add("first call", "the JIT's cache has the kernel", ours, cached)


if __name__ == "__main__":
    first_call(int(sys.argv[1])) if sys.argv[1:] else main()
