"""The dispatch table of one library in one link. rules/runtime/kernelgen/table.h has its layout."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelgen import own_templates
from kernelgen.link.advice import Filter, how_to_build, what_was_built
from kernelgen.model import Interface, Point, Target, point_text

_Codes = tuple[tuple[int, int, int], ...]


@dataclass(frozen=True)
class Unit:
    """The codes of a translation unit, as rules/private/archs.bzl describes them."""

    codes: Sequence[Mapping[str, Any]]
    declared: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class _Row:
    key: list[int]
    symbol: str | None
    codes: int
    declared: int
    text: str
    json: str
    advice: str


def render_table(
    library: Target,
    interface: Interface,
    points: Sequence[Point],
    units: Sequence[Unit],
    chosen: set[int],
    filters: Sequence[Filter],
    requested_archs: Sequence[str],
) -> str:
    strings = {
        axis: sorted({str(point.params[axis]) for point in points})
        for axis, kind in interface.key.items()
        if kind == "string"
    }
    positions = {axis: {text: i for i, text in enumerate(texts)} for axis, texts in strings.items()}
    code_sets: dict[_Codes, int] = {}

    def number(axis: str, point: Point) -> int:
        value = point.params[axis]
        return positions[axis][value] if isinstance(value, str) else int(value)

    def code_set(codes: Sequence[Mapping[str, Any]]) -> int:
        ranges = tuple((code["lowest"], code["highest"], code["rank"]) for code in codes)
        return code_sets.setdefault(ranges, len(code_sets))

    rows = [
        _Row(
            key=[number(axis, point) for axis in interface.table_axes],
            symbol=library.symbol(point.params) if index in chosen else None,
            codes=code_set(units[point.unit].codes),
            declared=code_set(units[point.unit].declared),
            text=point_text(point.params),
            json=json.dumps(point.params, ensure_ascii=False),
            advice=how_to_build(
                index, {"file": point.file, "library": library.name, **point.params}, filters
            ),
        )
        for index, point in enumerate(points)
    ]
    built = [points[index] for index in sorted(chosen)]
    code_names = dict.fromkeys(code["name"] for point in built for code in units[point.unit].codes)
    return own_templates.render(
        "table.cc.j2",
        library=library,
        interface=interface,
        strings=strings,
        code_sets=code_sets,
        rows=sorted(rows, key=lambda row: row.key),
        requested_archs=";".join(requested_archs),
        built=what_was_built([point.params for point in built], len(points), list(code_names)),
    )
