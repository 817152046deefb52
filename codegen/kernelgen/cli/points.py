"""Where the command's points come from: a product of axes, or a manifest."""

import csv
import itertools
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgen.link.manifest import MANIFEST_VERSION
from kernelgen.model import Params, Target, UserError, Value, point_text


@dataclass(frozen=True)
class NamedPoint:
    params: Params
    file: str
    symbol: str


def _typed(texts: Sequence[str]) -> Sequence[Value]:
    if all(re.fullmatch("0|-?[1-9][0-9]*", text) for text in texts):
        return [int(text) for text in texts]
    if all(text.lower() in ("false", "true") for text in texts):
        return [text.lower() == "true" for text in texts]
    return texts


def _parse_axes(terms: Sequence[str]) -> dict[str, Sequence[Value]]:
    axes: dict[str, Sequence[Value]] = {}
    for term in terms:
        axis, _, text = (part.strip() for part in term.partition("="))
        if not axis.isidentifier() or axis == "symbol" or axis in axes:
            raise UserError(
                f"--axis {term!r}: expected NAME=VALUE,... with a new identifier other than symbol"
            )
        (texts,) = csv.reader([" ".join(text.splitlines())], skipinitialspace=True)
        axes[axis] = _typed([each.strip() for each in texts if each.strip()])
        if not axes[axis] or len(set(axes[axis])) != len(axes[axis]):
            raise UserError(f"--axis {term!r}: expected at least one value, and none twice")
    return axes


def product_points(
    library: str, terms: Sequence[str], file_of: Callable[[Params], str], max_points: int
) -> list[NamedPoint]:
    axes = _parse_axes(terms)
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


def manifest_points(library: str, path: Path) -> list[NamedPoint]:
    by_library: dict[str, list[NamedPoint]] = {}
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["version"] != MANIFEST_VERSION:
            raise UserError(
                f"{path} has version {manifest['version']!r}; "
                f"this release reads version {MANIFEST_VERSION}"
            )
        for point in manifest["points"]:
            named = NamedPoint(dict(point["params"]), str(point["file"]), str(point["symbol"]))
            if not all(isinstance(value, Value) for value in named.params.values()):
                raise ValueError(f"expected strings, integers and booleans in {named.params}")
            by_library.setdefault(str(point["library"]), []).append(named)
    except KeyError as error:
        raise UserError(f"{path} is not a manifest: it lacks the field {error}") from error
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is not a manifest: {error}") from error
    if library not in by_library:
        raise UserError(
            f"{path} has no library {library!r}; "
            f"the valid choices for --name are: {', '.join(by_library)}"
        )
    return by_library[library]
