"""Times the calls of a point that is compiled at run time, beside a linked one's.

It needs a GPU, torch, and the wheels of examples/quickstart and of //tests/triton.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch
from results import Table

PROCESSES, ROUNDS, CALLS = 3, 15, 1000

LINKED_WIDTH = {"CUDA": 1024, "Triton": 64}
MISSING_WIDTH = {"CUDA": 1056, "Triton": 48}


def call_of(language: str, width: int) -> Callable[[], object]:
    x = torch.randn(8, width, device="cuda")
    if language == "Triton":
        import triton_samples

        return lambda: triton_samples.open_softmax(x)
    import acme

    x = x.bfloat16()
    weight = x[0].clone()
    return lambda: acme.rms_norm(x, weight)


def seconds(call: Callable[[], object], count: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def measure(language: str) -> None:
    """The linked point's first call pays for what any first call into the module does."""
    calls = [call_of(language, widths[language]) for widths in (LINKED_WIDTH, MISSING_WIDTH)]
    first = [seconds(call, 1) for call in calls]
    later = zip(*[[seconds(call, CALLS) for call in calls] for _ in range(ROUNDS)], strict=True)
    print(*first, *map(statistics.median, later))


def in_a_new_process(language: str, cache: str) -> list[float]:
    environment = os.environ | {"KERNELGEN_CACHE_DIR": cache}
    command = [sys.executable, __file__, language]
    return list(map(float, subprocess.check_output(command, env=environment).split()))


def main() -> None:
    columns = "compiled", "from the cache", "a linked point's first", "later", "a linked point's"
    card = torch.cuda.get_device_name()
    table = Table("compile_missing", "Microseconds a call", "language", *columns, machine=card)
    for language in LINKED_WIDTH:
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = (in_a_new_process(language, cache) for _ in range(PROCESSES))
        linked_first, first, linked, later = map(statistics.median, zip(*warm, strict=True))
        times = cold[1], first, linked_first, later, linked
        table.add(language, *(each * 1e6 for each in times))


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
