"""Reads and writes a tuning table. docs/formats.md gives the format."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kernelgen.model import MERGE_MARKER, UserError

VERSION = 1
TIMED = ("best", "also")
DROPPED = ("wrong", "crashed", "hung")

_COLUMNS = "gpu | problem | place | microseconds | code | library | point"
_HEADING = f"# {_COLUMNS}"

Values = Mapping[str, str]  # The text of each axis's value, as `escaped` writes it.


@dataclass(frozen=True)
class Row:
    gpu: str
    problem: Values
    place: str
    microseconds: float | None
    code: str | None
    library: str
    point: Values
    where: str = field(default="", compare=False)  # The file and the line.


@dataclass(frozen=True)
class Table:
    remarks: list[str]
    rows: list[Row]


def escaped(text: str) -> str:
    return re.sub(r"[% |\t\r\n]", lambda match: f"%{ord(match[0]):02X}", text)


def values_text(values: Values) -> str:
    return " ".join(f"{axis}={value}" for axis, value in values.items())


def arch_of(gpu: str) -> str:
    return gpu.partition(" ")[0]


def capability_of(gpu: str) -> int:
    """Such as 90, or 0 for the host."""
    return int(arch_of(gpu).partition("_")[2] or 0)


def _words(text: str) -> list[str]:
    return re.findall(r"[^ \t]+", text)


def parse_values(text: str) -> Values:
    values: dict[str, str] = {}
    for word in _words(text):
        axis, equals, value = word.partition("=")
        if not axis or not equals:
            raise UserError(f'"{word}" is not axis=value; write a value without spaces, as (1,2)')
        if axis in values:
            raise UserError(f"it gives {axis} twice")
        values[axis] = value
    return values


def _gpu(text: str) -> str:
    arch, *model = _words(text) or [""]
    if not re.fullmatch("host|sm_[1-9][0-9]{0,3}", arch.lower()):
        raise UserError(f'the GPU is "{text}"; expected host, or an arch as in "sm_90 NVIDIA H100"')
    return " ".join([arch.lower(), *model])


def _microseconds(text: str) -> float | None:
    if text == "-":
        return None
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) or not float(text):
        raise UserError(f'the time is "{text}"; expected a positive number such as 12.5, or -')
    return float(text)


def _row(line: str, where: str) -> Row:
    cells = [cell.strip(" \t") for cell in line.split("|")]
    if len(cells) != 7:
        raise UserError(f"expected the 7 columns {_COLUMNS}, but it has {len(cells)}")
    gpu, problem, place, microseconds, code, library, point = cells
    if place.lower() not in TIMED + DROPPED:
        choices = ", ".join(TIMED + DROPPED)
        raise UserError(f'unknown place "{place}"; the valid choices are: {choices}')
    return Row(
        gpu=_gpu(gpu),
        problem=parse_values(problem),
        place=place.lower(),
        microseconds=_microseconds(microseconds),
        code=None if code == "-" else code.lower(),
        library=library,
        point=parse_values(point),
        where=where,
    )


def parse(name: str, content: bytes) -> Table:
    table = Table([], [])
    has_version = False
    text = content.decode(errors="replace")
    if "\0" in text:
        raise UserError(f"{name} is not UTF-8 text; save it as that")
    for number, raw in enumerate(re.split("\r\n|\r|\n", text), 1):
        line = raw.removeprefix("\ufeff").strip(" \t")
        where = f"{name}, line {number}"
        try:
            if line.startswith("#"):
                table.remarks.append(line)
            elif line.lower().startswith("version"):
                has_version = True
                if _words(line.lower()) != ["version", str(VERSION)]:
                    raise UserError(f'it says "{line}"; this release reads version {VERSION}')
            elif MERGE_MARKER.match(line):
                raise UserError(
                    "it is the marker of an unfinished merge; delete the markers, and keep one "
                    "side's rows for each problem and GPU"
                )
            elif line:
                table.rows.append(_row(line, where))
        except UserError as error:
            raise UserError(f"{where}: {error}") from None
    if table.rows and not has_version:
        raise UserError(f'{name} lacks the line "version {VERSION}"')
    return table


def _natural(text: str) -> list[str | int]:
    """Sorts 16 before 128."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", text))]


def _order(row: Row) -> tuple[object, ...]:
    return (
        _natural(row.gpu),
        _natural(values_text(row.problem)),
        (TIMED + DROPPED).index(row.place),
        row.library,
        _natural(values_text(row.point)),
    )


def _line(row: Row) -> str:
    time = "-"
    if row.microseconds is not None:
        time = f"{max(row.microseconds, 0.001):.{3 if row.microseconds < 10 else 1}f}"
    problem, point = values_text(row.problem), values_text(row.point)
    cells = [row.gpu, problem, row.place, time, row.code or "-", row.library, point]
    return " | ".join(cells).rstrip(" ")


def render(remarks: Iterable[str], rows: Iterable[Row]) -> str:
    head = [remark for remark in dict.fromkeys(remarks) if remark != _HEADING]
    lines = [f"version {VERSION}", *head, _HEADING, *map(_line, sorted(rows, key=_order))]
    return "".join(f"{line}\n" for line in lines)
