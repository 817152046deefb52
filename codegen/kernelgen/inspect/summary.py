"""Makes the JSON report, from which the table, the page and the budget test are all derived."""

import dataclasses
import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelgen.inspect.batching import Unit, savings
from kernelgen.inspect.measure import measure
from kernelgen.inspect.ownership import kernels_by_point
from kernelgen.model import Json, Params, Target, sort_key
from kernelgen.rejections import rejection_in
from kernelgen.shared_bytes import declared_in

REPORT_VERSION = 1

KERNEL_FIGURES = ["registers", "shared_bytes", "spill_bytes"]
_POINT_FIGURES = [*KERNEL_FIGURES, "dynamic_shared_bytes"]

_MEMORY_MARGIN = 1.25


def _largest(figures: Iterable[int | None]) -> int | None:
    return max((figure for figure in figures if figure is not None), default=None)


def _total(points: Sequence[Json]) -> dict[str, Any]:
    return {
        "points": len(points),
        "cpu_seconds": round(sum(point["cpu_seconds"] for point in points), 2),
        "peak_mb": _largest(point["peak_mb"] for point in points),
        "object_bytes": round(sum(point["object_bytes"] for point in points)),
    } | {figure: _largest(point[figure] for point in points) for figure in _POINT_FIGURES}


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


def _own_figures(library: Target, unit: Json, kernels: Sequence[Json]) -> dict[str, Json]:
    """What each point of a unit has for itself, by its symbol."""
    symbols = [library.symbol(params) for params in unit["members"]]
    code = Path(unit["object"]).read_bytes()
    owned = kernels_by_point(code, symbols, [kernel["name"] for kernel in kernels])
    return {
        symbol: {"kernels": sorted(names), "dynamic_shared_bytes": declared_in(code, symbol)}
        | {
            figure: _largest(kernel[figure] for kernel in kernels if kernel["name"] in names)
            for figure in KERNEL_FIGURES
        }
        for symbol, names in owned.items()
    }


def _named(library: Target, point: Json) -> dict[str, Any]:
    return {
        "library": library.name,
        "id": library.id,
        "params": point["params"],
        "file": point["file"],
    }


def _points_of(share: Json, objects: Mapping[str, Json]) -> list[Json]:
    """Leaves out the points whose object is not among `objects`."""
    library = Target(**share["library"])
    figures: dict[str, Json] = {}
    for unit in share["units"]:
        if unit and unit["object"] in objects:
            figures |= _own_figures(library, unit, objects[unit["object"]]["kernels"])
    paths = [share["units"][point["unit"]]["object"] for point in share["points"]]
    sharing = Counter(paths)
    lost = set(share["unreachable"])
    points: list[Json] = []
    for index, (point, path) in enumerate(zip(share["points"], paths, strict=True)):
        if path not in objects:
            continue
        compiled, parts = objects[path], sharing[path]
        size = compiled["object_bytes"]
        points.append(
            _named(library, point)
            | {
                "object": path,
                "cpu_seconds": compiled["cpu_seconds"] / parts,
                "peak_mb": compiled["peak_mb"],
                "object_bytes": size / parts if parts > 1 else size,
                "archs": compiled["archs"],
                "reachable": index not in lost,
                **figures[library.symbol(point["params"])],
            }
        )
    return points


def _rejected_of(share: Json) -> Iterator[Json]:
    for point in share["points"]:
        if rejection := rejection_in(share["units"][point["unit"]]["rejections"]):
            details = {"error": rejection.error, "messages": rejection.path}
            yield _named(Target(**share["library"]), point) | details


def _batches_of(share: Json, objects: Mapping[str, Json]) -> list[Json]:
    cost = Path(share["includes"]).read_text().split() if share["includes"] else []
    if not cost:
        return []
    library = Target(**share["library"])
    units = [
        Unit(unit["members"], unit["options"], objects[unit["object"]]["cpu_seconds"])
        for unit in filter(None, share["units"])
    ]
    named = {"library": library.name, "id": library.id}
    return [{**named, **row} for row in savings(units, float(cost[0]))]


def summarise(target: str, shares: Sequence[Json]) -> Json:
    """`shares` are the linked parts of libraries, as the report rule writes them."""
    objects: dict[str, Json] = {}
    by_digest: dict[bytes, list[str]] = {}
    points: list[Json] = []
    libraries = []
    for share in shares:
        library = Target(**share["library"])
        for unit in filter(None, share["units"]):
            if rejection_in(unit["rejections"]):
                continue
            objects[unit["object"]] = dataclasses.asdict(measure(unit["object"], *unit["costs"]))
            digest = _source_digest(library, unit["source"], unit["members"])
            by_digest.setdefault(digest, []).append(unit["source"])
        own = _points_of(share, objects)
        total = _total(own)
        claim = math.ceil((total["peak_mb"] or 0) * _MEMORY_MARGIN / 100) * 100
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
        "rejected": [point for share in shares for point in _rejected_of(share)],
        "objects": objects,
        "batches": [row for share in shares for row in _batches_of(share, objects)],
        "identical_sources": [sources for sources in by_digest.values() if len(sources) > 1],
    }
