"""The report as one HTML page that needs no other file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernelgen import own_templates
from kernelgen.inspect.tables import FIGURES, headline, tables
from kernelgen.model import Json, point_text, sort_key, value_text


@dataclass(frozen=True)
class Matrix:
    """A library's points, with the axis that has the most values across and the others down."""

    library: str
    axis: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Json | None]]]
    left_out: Sequence[str]


def _free_axes(texts: Mapping[str, Sequence[str]]) -> list[str]:
    """The axes that tell the points apart and leave the fewest cells empty.

    `texts` has each point's value, by axis. An axis can go if no two points then fall together.
    Which go first matters, as with `area` = `rows` * `columns`, so two orders are tried.
    """
    counts = {axis: len(set(column)) for axis, column in texts.items()}

    def rows(axes: Sequence[str]) -> int:
        return len(set(zip(*(texts[axis] for axis in axes), strict=True)))

    total = rows(list(texts))

    def reduced(order: Sequence[str]) -> list[str]:
        kept = list(texts)
        for axis in order:
            others = [other for other in kept if other != axis]
            kept = others if rows(others) == total else kept
        return kept

    def badness(axes: Sequence[str]) -> tuple[int, int]:
        """The product of the axes' sizes; then a grid is better than a line."""
        return math.prod(counts[axis] for axis in axes), -len(axes)

    descending = sorted(texts, key=lambda axis: (counts[axis], axis), reverse=True)
    return min(map(reduced, [descending, descending[::-1]]), key=badness)


def matrix_of(library: str, points: Sequence[Json]) -> Matrix:
    axes = list(points[0]["params"])
    texts = {axis: [value_text(point["params"][axis]) for point in points] for axis in axes}
    down = _free_axes(texts)
    left_out = [axis for axis in axes if axis not in down]
    across = max(down, key=lambda axis: len(set(texts[axis])), default="")
    down = [axis for axis in down if axis != across]

    ordered = sorted((point["params"].get(across, "") for point in points), key=sort_key)
    columns = list(dict.fromkeys(map(value_text, ordered)))
    rows: dict[str, dict[str, Json]] = {}
    for point in sorted(points, key=lambda each: [sort_key(each["params"][axis]) for axis in down]):
        row = rows.setdefault(point_text({axis: point["params"][axis] for axis in down}), {})
        row[value_text(point["params"].get(across, ""))] = point
    cells = [(title, list(map(row.get, columns))) for title, row in rows.items()]
    return Matrix(library, across, columns, cells, left_out)


def render_page(report: Json) -> str:
    by_library: dict[str, list[Json]] = {}
    for point in report["points"]:
        by_library.setdefault(point["id"], []).append(point)
    return own_templates.render(
        "report.html.j2",
        target=report["target"],
        headline=headline(report),
        figures=FIGURES,
        point_text=point_text,
        matrices=[matrix_of(library, points) for library, points in by_library.items()],
        tables=tables(report)[::-1],
    )
