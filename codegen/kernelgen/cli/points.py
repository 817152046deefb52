"""Where the command's points come from: a product of axes, or a manifest."""

import itertools
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelgen.cli.axes import check_value, parse_axes
from kernelgen.generate.untyped import Untyped
from kernelgen.link.manifest import MANIFEST_VERSION
from kernelgen.model import Params, Target, UserError, Value, as_value, point_text


@dataclass(frozen=True)
class NamedPoint:
    params: Params
    file: str
    symbol: str


def product_points(
    library: str, terms: Sequence[str], file_of: Callable[[Params], str], max_points: int
) -> list[NamedPoint]:
    axes = parse_axes(terms)
    if (count := math.prod(map(len, axes.values()))) > max_points:
        raise UserError(
            f"{count} points are more than the limit of {max_points}; "
            "pass a larger --max-points if you mean it"
        )
    target = Target(id=f"@//:{library}", label=library, name=library)
    points: dict[str, NamedPoint] = {}
    for values in itertools.product(*axes.values()):
        params = dict(zip(axes, values, strict=True))
        point = NamedPoint(params, file_of(params), target.symbol(params))
        if (owner := points.setdefault(point.file, point)) is not point:
            raise UserError(
                f"the points ({point_text(owner.params)}) and ({point_text(params)}) have one file "
                f"name, {point.file}; pass a --file-name that tells them apart"
            )
    return list(points.values())


def _object(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields and fields[key] != value:
            raise ValueError(f"an object has the field {key!r} twice")
        fields[key] = value
    return fields


def _listed_point(fields: dict[str, Any]) -> NamedPoint:
    params = {axis: as_value(value) for axis, value in dict(fields["params"]).items()}
    point = NamedPoint(params, fields["file"], fields["symbol"])
    check_value(tuple(params.values()))
    if "symbol" in point.params:
        raise ValueError(f"expected no axis named symbol in {point.params}")
    if not isinstance(point.file, str) or not isinstance(point.symbol, str):
        raise ValueError(f"expected strings for the file and the symbol in {json.dumps(fields)}")
    return point


def _with_untyped(path: Path, points: Sequence[NamedPoint]) -> list[NamedPoint]:
    """Marks the strings of an axis that has other types too, such as "64" beside 128."""
    pairs = [pair for each in points for pair in each.params.items()]
    typed = {axis for axis, value in pairs if not isinstance(value, str | None)}

    def marked(axis: str, value: Value) -> Value:
        if axis in typed and isinstance(value, str):
            return Untyped.of(value, f"give the values of {axis} one type in {path}")
        return value

    return [
        replace(point, params={axis: marked(axis, value) for axis, value in point.params.items()})
        for point in points
    ]


def manifest_points(library: str, path: Path, wanted_id: str | None) -> list[NamedPoint]:
    by_library: dict[str, list[NamedPoint]] = {}
    ids: set[str] = set()
    try:
        manifest = json.loads(path.read_bytes(), object_pairs_hook=_object)
        if manifest["version"] != MANIFEST_VERSION:
            raise UserError(
                f"{path} has version {manifest['version']!r}; "
                f"this release reads version {MANIFEST_VERSION}"
            )
        for point in manifest["points"]:
            named = _listed_point(point)
            listed = by_library.setdefault(str(point["library"]), [])
            if not wanted_id or point.get("id") == wanted_id:
                listed.append(named)
            if point["library"] == library and "id" in point:
                ids.add(str(point["id"]))
    except KeyError as error:
        raise UserError(f"{path} is not a manifest: it lacks the field {error}") from error
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is not a manifest: {error}") from error
    if library not in by_library:
        raise UserError(
            f"{path} has no library {library!r}; "
            f"the valid choices for --name are: {', '.join(by_library)}"
        )
    if wanted_id not in ids if wanted_id else len(ids) > 1:
        problem = f"no library {wanted_id!r}" if wanted_id else "several libraries"
        raise UserError(
            f"{path} has {problem} named {library}; "
            f"the valid choices for --id are: {', '.join(sorted(ids)) or '(none)'}"
        )
    return _with_untyped(path, by_library[library])
