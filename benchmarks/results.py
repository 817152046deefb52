"""The tables that the benchmarks print, and write as CSV files for the manual."""

import csv
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "results"


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.4g}" if abs(cell) < 1000 else f"{cell:.0f}"
    return "" if cell is None else str(cell)


class Table:
    """Replaces results/<name>.csv. Each row is printed and written as soon as it is added."""

    def __init__(self, name: str, title: str, *columns: str, machine: str = "") -> None:
        self._path = FOLDER / f"{name}.csv"
        self._width = len(columns)
        FOLDER.mkdir(exist_ok=True)
        self._path.write_text(f"# {title}. {machine}\n")
        print(f"\n{title}")
        self.add(*columns)

    def add(self, *cells: object) -> None:
        if len(cells) != self._width:
            raise ValueError(f"{self._path.name} has {self._width} columns, but a row is {cells}")
        texts = [_text(cell) for cell in cells]
        with self._path.open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(texts)
        print(" | ".join(texts), flush=True)
