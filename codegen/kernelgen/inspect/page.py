"""The report as one HTML page that needs no other file."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelgen import own_templates
from kernelgen.inspect.summary import Json
from kernelgen.inspect.tables import FIGURES, headline, tables
from kernelgen.model import Value, point_text, value_text


@dataclass(frozen=True)
class Matrix:
    """A library's points, with the axis that has the most values across and the others down."""

    library: str
    axis: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Json | None]]]


def _matrix(library: str, points: Sequence[Json]) -> Matrix:
    values = {
        axis: sorted({point["params"][axis] for point in points}) for axis in points[0]["params"]
    }
    across = max(values, key=lambda axis: len(values[axis]), default="")
    columns = values.pop(across, [""])
    rows: dict[tuple[Value, ...], dict[Value, Json]] = {}
    for point in points:
        row = rows.setdefault(tuple(point["params"][axis] for axis in values), {})
        row[point["params"].get(across, "")] = point
    return Matrix(
        library,
        across,
        [value_text(value) for value in columns],
        [
            (point_text(dict(zip(values, key, strict=True))), list(map(rows[key].get, columns)))
            for key in sorted(rows)
        ],
    )


def render_page(report: Json) -> str:
    by_library: dict[str, list[Json]] = {}
    for point in report["points"]:
        by_library.setdefault(point["id"], []).append(point)
    return own_templates.render(
        "report.html.j2",
        target=report["target"],
        headline=headline(report),
        figures=FIGURES,
        matrices=[_matrix(library, points) for library, points in by_library.items()],
        tables=tables(report)[::-1],
    )
