"""Makes the JSON report, from which the table, the page and the budget test are all derived."""

import dataclasses
import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelgen.inspect.measure import measure
from kernelgen.inspect.ownership import kernels_by_point
from kernelgen.model import Params, Target, sort_key

REPORT_VERSION = 1

Json = Mapping[str, Any]

KERNEL_FIGURES = ["registers", "shared_bytes", "spill_bytes"]

_MEMORY_MARGIN = 1.25


def _largest(figures: Iterable[int | None]) -> int | None:
    return max((figure for figure in figures if figure is not None), default=None)


def _total(points: Sequence[Json]) -> dict[str, Any]:
    return {
        "points": len(points),
        "cpu_seconds": round(sum(point["cpu_seconds"] for point in points), 2),
        "peak_mb": _largest(point["peak_mb"] for point in points),
        "object_bytes": round(sum(point["object_bytes"] for point in points)),
    } | {figure: _largest(point[figure] for point in points) for figure in KERNEL_FIGURES}


def _totals_by_value(points: Sequence[Json]) -> list[Json]:
    groups: dict[tuple[str, Any], tuple[Any, list[Json]]] = {}
    for point in points:
        for axis, value in {"library": point["library"], **point["params"]}.items():
            groups.setdefault((axis, sort_key(value)), (value, []))[1].append(point)
    return [
        {"axis": axis, "value": value} | _total(group)
        for (axis, _), (value, group) in sorted(groups.items())
    ]


def _source_digest(library: Target, source: str, members: Iterable[Params]) -> bytes:
    """Leaves out the points' symbols, which would make every source unique."""
    text = Path(source).read_bytes()
    for params in members:
        text = text.replace(library.symbol(params).encode(), b"")
    return hashlib.sha256(text).digest()


def _own_kernels(library: Target, unit: Json, kernels: Sequence[Json]) -> dict[str, list[Json]]:
    """The kernels of each point of a unit, by its symbol."""
    symbols = [library.symbol(params) for params in unit["members"]]
    code = Path(unit["object"]).read_bytes()
    owned = kernels_by_point(code, symbols, [kernel["name"] for kernel in kernels])
    return {symbol: [k for k in kernels if k["name"] in names] for symbol, names in owned.items()}


def _points_of(share: Json, objects: Mapping[str, Json]) -> list[Json]:
    library = Target(**share["library"])
    kernels: dict[str, list[Json]] = {}
    for unit in filter(None, share["units"]):
        kernels |= _own_kernels(library, unit, objects[unit["object"]]["kernels"])
    units = [share["units"][point["unit"]] for point in share["points"]]
    sharing = Counter(unit["object"] for unit in units)
    lost = set(share["unreachable"])
    points: list[Json] = []
    for index, (point, unit) in enumerate(zip(share["points"], units, strict=True)):
        compiled, parts = objects[unit["object"]], sharing[unit["object"]]
        own = kernels[library.symbol(point["params"])]
        points.append(
            {
                "library": share["library"]["name"],
                "id": share["library"]["id"],
                "params": point["params"],
                "file": point["file"],
                "object": unit["object"],
                "cpu_seconds": compiled["cpu_seconds"] / parts,
                "peak_mb": compiled["peak_mb"],
                "object_bytes": compiled["object_bytes"] / parts
                if parts > 1
                else compiled["object_bytes"],
                "archs": compiled["archs"],
                "reachable": index not in lost,
                "kernels": sorted({kernel["name"] for kernel in own}),
            }
            | {figure: _largest(kernel[figure] for kernel in own) for figure in KERNEL_FIGURES}
        )
    return points


def summarise(target: str, shares: Sequence[Json]) -> Json:
    """`shares` are the linked parts of libraries, as the report rule writes them."""
    objects: dict[str, Json] = {}
    by_digest: dict[bytes, list[str]] = {}
    points: list[Json] = []
    libraries = []
    for share in shares:
        library = Target(**share["library"])
        for unit in filter(None, share["units"]):
            objects[unit["object"]] = dataclasses.asdict(measure(unit["object"], *unit["costs"]))
            digest = _source_digest(library, unit["source"], unit["members"])
            by_digest.setdefault(digest, []).append(unit["source"])
        own = _points_of(share, objects)
        total = _total(own)
        claim = math.ceil(total["peak_mb"] * _MEMORY_MARGIN / 100) * 100
        libraries.append(
            {"library": library.name, "id": library.id, "suggested_memory_mb": claim} | total
        )
        points += own
    return {
        "version": REPORT_VERSION,
        "target": target,
        "total": _total(points),
        "libraries": libraries,
        "by_value": _totals_by_value(points),
        "points": points,
        "objects": objects,
        "identical_sources": [sources for sources in by_digest.values() if len(sources) > 1],
    }
