"""The report as tables, for the terminal and the page alike."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kernelgen.model import Json, point_text, value_text


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None = None


@dataclass(frozen=True)
class Figure:
    field: str
    title: str
    unit: int = 1
    decimals: int = 0

    def cell(self, row: Json) -> Cell:
        number = row[self.field]
        return Cell("-" if number is None else f"{number / self.unit:,.{self.decimals}f}", number)


FIGURES = [
    Figure("cpu_seconds", "CPU s", decimals=1),
    Figure("peak_mb", "peak MB"),
    Figure("object_bytes", "object KB", unit=1024, decimals=1),
    Figure("registers", "registers"),
    Figure("shared_bytes", "shared B"),
    Figure("dynamic_shared_bytes", "dynamic B"),
    Figure("spill_bytes", "spill B"),
]
_POINTS = Figure("points", "points")
_CLAIM = Figure("suggested_memory_mb", "suggested memory_mb")
_SAVING = [
    Figure("objects", "objects"),
    Figure("header_cpu_seconds", "CPU s in headers", decimals=1),
    Figure("saved_cpu_seconds", "CPU s saved", decimals=1),
]


@dataclass(frozen=True)
class Table:
    """Columns of text, then columns of figures."""

    title: str
    text_titles: Sequence[str]
    figure_titles: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def _table(
    title: str,
    text_titles: Sequence[str],
    figures: Sequence[Figure],
    rows: Iterable[tuple[Sequence[str], Json]],
) -> Table:
    cells = [[*map(Cell, texts), *(each.cell(row) for each in figures)] for texts, row in rows]
    return Table(title, text_titles, [each.title for each in figures], cells)


def headline(report: Json) -> str:
    total = report["total"]
    return (
        f"{total['points']:,} points in {len(report['objects']):,} objects, "
        f"{total['cpu_seconds']:,.1f} CPU seconds, {total['object_bytes']:,} bytes"
    ) + (f"; {len(report['rejected']):,} rejected" if report["rejected"] else "")


def tables(report: Json) -> list[Table]:
    """The longest first, so that a terminal ends on the summary. Empty ones are left out."""
    points = sorted(report["points"], key=lambda point: -point["cpu_seconds"])
    named = [([point["library"], point_text(point["params"])], point) for point in points]
    every = [
        _table(
            "Points",
            ["library", "point", "archs"],
            FIGURES,
            [([*names, " ".join(point["archs"]) or "-"], point) for names, point in named],
        ),
        _table(
            "Totals by axis value",
            ["axis", "value"],
            [_POINTS, *FIGURES],
            [([row["axis"], value_text(row["value"])], row) for row in report["by_value"]],
        ),
        _table(
            "Libraries",
            ["library"],
            [_POINTS, *FIGURES, _CLAIM],
            [([row["id"]], row) for row in report["libraries"]],
        ),
        _table(
            "Time in headers that a batch would save",
            ["library", "with"],
            _SAVING,
            [
                ([row["id"], f"batch = {json.dumps(row['batch'])}"], row)
                for row in report["batches"]
            ],
        ),
        _table(
            "Identical sources, symbols aside",
            ["sources"],
            [],
            [
                ([" ".join(PurePosixPath(source).name for source in sources)], {})
                for sources in report["identical_sources"]
            ],
        ),
        _table(
            "Points that no key can reach",
            ["library", "point"],
            [],
            [(names, point) for names, point in named if not point["reachable"]],
        ),
        _table(
            "Points that the compiler rejected",
            ["library", "point", "first error"],
            [],
            [
                ([point["library"], point_text(point["params"]), point["error"]], point)
                for point in report["rejected"]
            ],
        ),
    ]
    return [table for table in every if table.rows]


def _lines(table: Table) -> list[str]:
    rows = [[*table.text_titles, *table.figure_titles]]
    rows += [[cell.text for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust] * len(table.text_titles) + [str.rjust] * len(table.figure_titles)
    return [
        "  ".join(
            pad(text, width) for pad, text, width in zip(pads, row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def render_text(report: Json) -> str:
    parts = ["\n".join([table.title, *_lines(table)]) for table in tables(report)]
    return "\n\n".join([*parts, f"{report['target']}: {headline(report)}\n"])
