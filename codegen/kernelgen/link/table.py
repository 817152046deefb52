"""A library's table and its selections. rules/runtime/kernelgen/table.h has their layout."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelgen import own_templates
from kernelgen.model import Interface, Point, Request, Target, point_text, value_text

_TYPES = {bool: "Bool", int: "Int", str: "String"}


@dataclass(frozen=True, order=True)
class _Row:
    key: list[int]
    index: int
    text: str
    built: int
    declared: int


def table(request: Request) -> str:
    """All declared points. No selection changes it."""
    interface = Interface(**request["interface"])
    points = [Point(**point) for point in request["points"]]
    strings = {
        axis: sorted({str(point.params[axis]) for point in points})
        for axis, kind in interface.key.items()
        if kind == "string"
    }
    positions = {axis: {text: i for i, text in enumerate(texts)} for axis, texts in strings.items()}

    def row(index: int, point: Point) -> _Row:
        key = [(axis, point.params[axis]) for axis in interface.table_axes]
        values = [value_text(point.params[axis]) for axis in sorted(point.params)]
        return _Row(
            key=[positions[axis][v] if isinstance(v, str) else int(v) for axis, v in key],
            index=index,
            text="\0".join([point_text(point.params), point.file, *values]),
            **request["units"][point.unit],
        )

    return own_templates.render(
        "table.cc.j2",
        library=Target(**request["library"]),
        interface=interface,
        types={axis: _TYPES[type(value)] for axis, value in sorted(points[0].params.items())},
        strings=strings,
        code_sets=request["code_sets"],
        rows=sorted(row(index, point) for index, point in enumerate(points)),
        requested_archs=request["requested_archs"],
    )


def _marks(indices: Sequence[int], count: int) -> str:
    marked = set(indices)
    return "".join("01"[index in marked] for index in range(count))


def selection(request: Request) -> str:
    """The points that one target links, and what dropped the others."""
    library, count = Target(**request["library"]), request["declared"]
    symbols = {index: library.symbol(params) for index, params in request["chosen"]}
    units = map(library.symbol, request["units"] or [])
    return own_templates.render(
        "selection.cc.j2",
        device_units=dict(zip(symbols.values(), units, strict=False)),
        library=library,
        symbols=[symbols.get(index) for index in range(count)],
        filters=[each | {"dropped": _marks(each["dropped"], count)} for each in request["filters"]],
    )
