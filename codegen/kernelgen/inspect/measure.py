"""Reads what one compile left: its object, and the cost file that //rules/compile wrote."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A fat binary starts with a magic number, version 1 and the size of this header.
_FATBIN_START = re.compile(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)) + b"(.{8})", re.DOTALL)
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # Kind, header size, payload size, arch, flags.
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}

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


def codes_in(code: bytes) -> Iterator[str]:
    """The cubins and PTX that an object really holds, such as sm_90a and compute_80."""
    for start in _FATBIN_START.finditer(code):
        position = start.end()
        end = min(position + int.from_bytes(start[1], "little"), len(code))
        while position + _FATBIN_ENTRY.size <= end:
            kind, header, payload, arch, flags = _FATBIN_ENTRY.unpack_from(code, position)
            if kind in _KINDS:
                suffix = "".join(text for flag, text in _SUFFIXES.items() if flags & flag)
                yield f"{_KINDS[kind]}_{arch}{suffix}"
            position += max(header + payload, _FATBIN_ENTRY.size)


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
        archs=sorted(set(codes_in(code))),
        kernels=kernels_in(ptxas_log),
    )
