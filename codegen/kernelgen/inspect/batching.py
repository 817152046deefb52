"""Estimates what `batch` would save, from the time that a unit's includes take alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgen.model import Params, sort_key

_WORTH_SAYING = 0.25  # The least share of a library's time.


@dataclass(frozen=True)
class Unit:
    members: Sequence[Params]
    options: int  # Equal for the units that could share a compile.
    cpu_seconds: float


def _varying(points: Sequence[Params]) -> set[str]:
    return {axis for axis in points[0] if len({sort_key(p.get(axis)) for p in points}) > 1}


def _objects_with(batch: set[str], units: Sequence[Unit]) -> int | None:
    """None if points with different options would have to share an object."""
    options: dict[object, int] = {}
    for unit in units:
        rest = sorted((a, sort_key(v)) for a, v in unit.members[0].items() if a not in batch)
        if options.setdefault(tuple(rest), unit.options) != unit.options:
            return None
    return len(options)


def savings(units: Sequence[Unit], header_seconds: float) -> list[Mapping[str, Any]]:
    """For each further axis, and for as many as can go together. The largest saving is first."""
    each = min(header_seconds, *(unit.cpu_seconds for unit in units))
    batched = {axis for unit in units for axis in _varying(unit.members)}
    free = sorted(_varying([unit.members[0] for unit in units]) - batched)
    most = batched
    for axis in free:
        most = most | {axis} if _objects_with(most | {axis}, units) else most
    counts = {
        tuple(sorted(batch)): _objects_with(batch, units)
        for batch in [most, *(batched | {axis} for axis in free)]
    }
    least = _WORTH_SAYING * sum(unit.cpu_seconds for unit in units)
    rows = [
        (list(batch), count, each * (len(units) - count))
        for batch, count in counts.items()
        if count and count < len(units)
    ]
    return [
        {
            "batch": batch,
            "objects": count,
            "header_cpu_seconds": round(each * len(units), 2),
            "saved_cpu_seconds": round(saved, 2),
        }
        for batch, count, saved in sorted(rows, key=lambda row: -row[2])
        if saved >= least
    ]
