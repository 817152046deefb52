"""Reads what the compiles of a library with `may_fail` say of their points.

Each writes a file. It is empty if the point compiled, and otherwise has the first error on a line,
and then all the compiler's messages.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Rejection:
    error: str
    path: str


def rejection_in(paths: Iterable[str]) -> Rejection | None:
    """A device-only point has a file for each arch, and is rejected if any says so."""
    for path in paths:
        if text := Path(path).read_bytes().decode(errors="replace"):
            return Rejection(text.partition("\n")[0], path)
    return None
