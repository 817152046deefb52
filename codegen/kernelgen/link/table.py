"""A library's table and its selections. rules/runtime/kernelgen/table.h has their layout."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kernelgen import own_templates
from kernelgen.model import (
    Interface,
    Request,
    Target,
    UserError,
    Value,
    as_value,
    kernel_names,
    point_text,
    sort_key,
    value_text,
)
from kernelgen.rejections import rejection_in

_T = TypeVar("_T")
_LISTED = 20
_TYPES = {type(None): "None", bool: "Bool", int: "Int", float: "Float", str: "String"}


@dataclass(frozen=True)
class _Constant:
    type: str
    number: int
    real: float
    items: tuple[int, int]  # A range of the table's constants.
    text: str
    json: str


@dataclass(frozen=True)
class _Axis:
    match: str
    column: int
    values: tuple[int, int]  # A range of the table's constants.


def _add(constants: list[_Constant], values: Iterable[Value], as_text: bool) -> tuple[int, int]:
    """Appends the values side by side, after their items, and returns where they are."""
    added = []
    for value in values:
        held = value_text(value) if as_text and value is not None else value
        added.append(
            _Constant(
                type=_TYPES.get(type(held), "Tuple"),
                number=int(held) if isinstance(held, int) else 0,
                real=held if isinstance(held, float) else 0.0,
                items=_add(constants, held, False) if isinstance(held, tuple) else (0, 0),
                text=value_text(value),
                json=json.dumps(value, ensure_ascii=False),
            )
        )
    constants += added
    return len(constants) - len(added), len(constants)


def _by_point(columns: Iterable[Sequence[_T]], count: int) -> list[tuple[_T, ...]]:
    return list(zip(*columns, strict=True)) or [()] * count


def _models(
    positions: Mapping[str, Sequence[int]], key: Sequence[str], open_axes: Sequence[str]
) -> str:
    """Marks, for each key without its open axes, the points with the first values on those."""
    opened = list(zip(*(positions[axis] for axis in open_axes), strict=True))
    closed = _by_point((positions[axis] for axis in key if axis not in open_axes), len(opened))
    firsts: dict[object, object] = {}
    pairs = zip(closed, opened, strict=True)
    return "".join("01"[firsts.setdefault(group, own) == own] for group, own in pairs)


def table(request: Request) -> str:
    """All declared points. No selection changes it. It may have very many, so it goes by axis."""
    interface = Interface(**request["interface"])
    files, key = request["files"], interface.table_axes
    others = [axis for axis in sorted(interface.axes) if axis not in key]
    matches = dict.fromkeys(interface.round_up, "AtLeast")
    matches |= dict.fromkeys(interface.divides, "Divisor")

    constants: list[_Constant] = []
    axes, positions, terms = {}, {}, {}
    for number, name in enumerate(key + others):
        as_text = interface.axes[name].startswith("text")
        column = [as_value(each) for each in request["columns"][name]]
        texts = {value: value_text(value) for value in set(column)}
        keys = {v: sort_key(t if as_text and v is not None else v) for v, t in texts.items()}
        values = sorted(keys, key=keys.__getitem__, reverse=name in interface.divides)
        axes[name] = _Axis(matches.get(name, "Equal"), number, _add(constants, values, as_text))
        places = {value: place for place, value in enumerate(values)}
        positions[name] = [places[value] for value in column]
        terms[name] = [f"{name}={texts[value]}" for value in column]

    point_texts = _by_point(map(terms.__getitem__, sorted(terms)), len(files))
    row_values = _by_point(positions.values(), len(files))
    order = sorted(range(len(files)), key=lambda index: row_values[index][: len(key)])
    built, declared = request["built"], request["declared"]
    literals = [
        own_templates.string_literal(" ".join(text) + "\0" + file)
        for text, file in zip(point_texts, files, strict=True)
    ]
    return own_templates.render(
        "table.cc.j2",
        library=Target(**request["library"]),
        constants=constants,
        axes=axes,
        key=key,
        code_sets=request["code_sets"],
        # A loop in the template would take several times as long.
        values=",\n".join(", ".join(map(str, row_values[index] or [0])) for index in order),
        rows=",\n".join(
            f"{{kValues + {place * len(axes)}, {literals[i]}, {i}, {built[i]}, {declared[i]}}}"
            for place, i in enumerate(order)
        ),
        requested_archs=request["requested_archs"],
        device_only=interface.device_only,
        triton=request["triton"],
        open_axes=request["open_axes"],
        models=_models(positions, key, request["open_axes"]) if request["open_axes"] else "",
    )


def _marks(indices: Sequence[int], count: int) -> str:
    marked = set(indices)
    return "".join("01"[index in marked] for index in range(count))


def _rejected(request: Request) -> list[int]:
    """Tells the user which points the compiler rejected, and returns their indices."""
    chosen, paths = request["chosen"], request["rejections"]
    found = {
        i: each for (i, _), own in zip(chosen, paths, strict=False) if (each := rejection_in(own))
    }
    if not found:
        return []
    lines = [f"  {point_text(params)}: {found[i].error}" for i, params in chosen if i in found]
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"  and {len(lines) - _LISTED} more, which the .report lists"]
    lines.append(f"All the messages of the first are in {next(iter(found.values())).path}")
    listing = "\n".join(lines)
    if len(found) == len(chosen) and not request["optional"]:
        raise UserError(f"no point is left, as the compiler rejected all {len(found)}:\n{listing}")
    print(
        f"warning: {request['library']['label']}: the compiler rejected {len(found)} of "
        f"{len(chosen)} points, which are left out:\n{listing}",
        file=sys.stderr,
    )
    return list(found)


def selection(request: Request) -> str:
    """The points that one target links, and what dropped the others."""
    library, count = Target(**request["library"]), request["declared"]
    rejected = _rejected(request)
    if not request["has_table"]:
        return ""
    filters = list(request["filters"])
    if rejected:
        filters.append(
            {"kind": "rejected", "name": library.label, "terms": [], "dropped": rejected}
        )
    symbols = {index: library.symbol(params) for index, params in request["chosen"]}
    units = dict(zip(symbols.values(), map(library.symbol, request["units"] or []), strict=False))
    for index in rejected:
        units.pop(symbols.pop(index), None)
    return own_templates.render(
        "selection.cc.j2",
        device_units=units,
        kernel_names=kernel_names,
        library=library,
        siblings=request["siblings"],
        symbols=[symbols.get(index) for index in range(count)],
        has_shared_bytes=request["has_shared_bytes"] and not request["triton"],
        triton=request["triton"],
        filters=[each | {"dropped": _marks(each["dropped"], count)} for each in filters],
    )
