"""Reads what one compile left: its object, and the cost file that //rules/wrapper wrote."""

import re
from dataclasses import dataclass
from pathlib import Path

from kernelgen.fatbin import images_in

_ENTRY_FUNCTION = re.compile(r"Compiling entry function '(.*)' for '(.*)'")
_NUMBER = r"\b(\d{1,18})"  # Without the bounds, a long run of digits takes quadratic time.


@dataclass(frozen=True)
class Kernel:
    """One `__global__` function, compiled for one arch."""

    name: str
    arch: str
    registers: int
    shared_bytes: int
    spill_bytes: int


@dataclass(frozen=True)
class Measurement:
    cpu_seconds: float
    peak_mb: int
    object_bytes: int
    archs: list[str]
    kernels: list[Kernel]


def _largest(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)), default=0)


def kernels_in(ptxas_log: str) -> list[Kernel]:
    """A kernel's part of the log also covers the functions that it calls without inlining them."""
    _, *fields = _ENTRY_FUNCTION.split(ptxas_log)
    return [
        Kernel(
            name=name,
            arch=arch,
            registers=_largest(rf"Used {_NUMBER} registers", text),
            shared_bytes=_largest(rf"{_NUMBER} bytes smem", text),
            spill_bytes=sum(map(int, re.findall(rf"{_NUMBER} bytes spill stores", text))),
        )
        for name, arch, text in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    ]


def measure(object_path: str, *cost_paths: str) -> Measurement:
    """A device-only point has a compile for each arch."""
    code = Path(object_path).read_bytes()
    costs = [
        Path(path).read_bytes().decode(errors="replace").partition("\n") for path in cost_paths
    ]
    usages = [usage.split() for usage, _, _ in costs]
    return Measurement(
        cpu_seconds=sum(float(seconds) for seconds, _ in usages),
        peak_mb=max(-(-int(kilobytes) // 1024) for _, kilobytes in usages),
        object_bytes=len(code),
        archs=sorted({name for name, _ in images_in(code)}),
        kernels=[kernel for _, _, ptxas_log in costs for kernel in kernels_in(ptxas_log)],
    )
