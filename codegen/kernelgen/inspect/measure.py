"""Reads what one compile left: its object, and the cost file that //rules/compile wrote."""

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


def measure(object_path: str, cost_path: str) -> Measurement:
    code = Path(object_path).read_bytes()
    usage, _, ptxas_log = Path(cost_path).read_bytes().decode(errors="replace").partition("\n")
    seconds, kilobytes = usage.split()
    return Measurement(
        cpu_seconds=float(seconds),
        peak_mb=-(-int(kilobytes) // 1024),
        object_bytes=len(code),
        archs=sorted({name for name, _ in images_in(code)}),
        kernels=kernels_in(ptxas_log),
    )
